// `api` and `rs`.
//
// A call returns its envelope, yet `Promise.all([api.a(), api.b()])` must not wait for `a` before
// it starts `b`. So in a script that uses promises, a call is only queued, and returns a stand-in
// that blocks when it is read. The host keeps queued calls in order, except for those whose
// stand-ins are treated as promises.

import { ask, hint } from "native";
import { awaited, needsAnswer, runUntil } from "./events.js";
import { noticeAbort, refuseUnlessHeeded } from "./signal.js";

let queuesCalls = false;

/** How the script reaches `api`, if it does. */
export let apiName = "api";

/** About the last name that `api` lacked, until the next call. */
export let missingTool = "";

export function nameApi(name) {
  apiName = name;
}

export function queueCalls() {
  queuesCalls = true;
}

function start(request, service, tool, args) {
  refuseUnlessHeeded();
  if (missingTool) hint((missingTool = ""));
  if (service === undefined) return ask(request, 0, tool, args ?? {});
  return ask(request, 1, service, tool, args ?? {});
}

/** Scripts write `"failed: " + r.error` and `new Error(r.error)`. */
function errorText() {
  return this.message;
}

/** For the reply whose content the host has just given. */
function wrap(content) {
  const { ok, status, headers, error } = ask("envelope");
  if (error) Object.defineProperty(error, "toString", { value: errorText });
  return { ok, status, headers, content, error };
}

// QuickJS gives an object a new shape with each property. These put the envelope's in the snapshot.
export const PARTIAL_ENVELOPES = ["ok", "status", "headers", "content", "error"].map((_, n, keys) =>
  Object.fromEntries(keys.slice(0, n + 1).map((key) => [key, null])),
);

/** A call under way. It is also the handler of its stand-in. */
class Call {
  envelope = {};
  #id;
  #promise;
  #resolve;
  #taken = false;

  constructor(id) {
    this.#id = id;
  }

  wait() {
    if (this.#taken) return;
    Object.assign(this.envelope, wrap(ask("content", this.#id)));
    this.#taken = true;
    awaited.delete(this.#id);
    this.#resolve?.(this.envelope);
    if (!this.envelope.ok) noticeAbort();
  }

  promise() {
    if (this.#taken) return Promise.resolve(this.envelope);
    if (!this.#promise) {
      this.#promise = new Promise((resolve) => (this.#resolve = resolve));
      awaited.set(this.#id, () => this.wait());
      ask("gather", this.#id);
    }
    return this.#promise;
  }

  get(envelope, key) {
    if (key === "then" || key === "catch" || key === "finally") {
      const promise = this.promise();
      return promise[key].bind(promise);
    }
    this.wait();
    return envelope[key];
  }
}

for (const trap of [
  "defineProperty",
  "deleteProperty",
  "getOwnPropertyDescriptor",
  "has",
  "ownKeys",
  "preventExtensions",
  "set",
]) {
  Call.prototype[trap] = function (...args) {
    this.wait();
    return Reflect[trap](...args);
  };
}

function callTool(service, tool, args) {
  if (!queuesCalls) {
    const envelope = wrap(start("callAndWait", service, tool, args));
    if (!envelope.ok) noticeAbort();
    return envelope;
  }
  const call = new Call(start("call", service, tool, args));
  return new Proxy(call.envelope, call);
}

function callToolAsync(service, tool, args) {
  return new Call(start("callAsync", service, tool, args)).promise();
}

/** Takes `(tool, args)` and `(service, tool, args)`. */
const withOptionalService = (call) => (first, second, third) =>
  third === undefined
    ? call(undefined, String(first), second)
    : call(String(first), String(second), third);

function awaitPromises(...handles) {
  let outcome;
  Promise.all(handles.length === 1 && Array.isArray(handles[0]) ? handles[0] : handles).then(
    (values) => (outcome = { values }),
    (error) => (outcome = { error }),
  );
  runUntil(() => outcome);
  if (!outcome && needsAnswer) ask("stalled");
  if (!outcome) throw new Error("nothing will settle one of these promises");
  if (!outcome.values) throw outcome.error;
  return outcome.values;
}

export class DeclaredFailure extends Error {
  constructor(message, data) {
    super(message);
    this.data = data ?? null;
  }
}

function fail(message, data) {
  const isData = typeof message === "object" && typeof message?.message !== "string";
  throw new DeclaredFailure(isData ? JSON.stringify(message) : (message?.message ?? message), data);
}

/** Says what to call in place of `api[name]`. */
export function suggestTool(name) {
  const nearest = ask("nearestTool", 0, name);
  if (nearest === undefined) return undefined;
  const quoted = JSON.stringify(nearest);
  if (!apiName) return `rs.callTool(${quoted})`;
  return /^[A-Za-z_$][\w$]*$/.test(nearest) ? `${apiName}.${nearest}` : `${apiName}[${quoted}]`;
}

// An API may have thousands of tools, so each one is added to `api` when it is first looked at.
const tools = Object.create(null);
const functions = Object.create(null);

function findTool(name) {
  if (name in functions) return functions[name];
  if (typeof name !== "string" || !ask("hasTool", 0, name)) return undefined;
  return (functions[name] = (args) => callTool(undefined, name, args));
}

function allTools() {
  if (Object.isExtensible(tools)) {
    for (const name of JSON.parse(ask("toolNames"))) tools[name] = findTool(name);
  }
  return Object.freeze(tools);
}

function getTool(_, name) {
  const tool = functions[name] ?? findTool(name);
  if (tool || typeof name !== "string") return tool;
  if (name in Object.prototype) return Object.prototype[name];
  if (name !== "then" && name !== "toJSON") {
    const nearest = suggestTool(name);
    const remedy = apiName === "api" ? "Look it up with search_tools." : "Declare it in `tools`.";
    const advice = nearest ? `Did you mean ${nearest}?` : remedy;
    missingTool = `: there is no tool ${JSON.stringify(name.slice(0, 80))}. ${advice}`;
    hint(missingTool);
  }
  return undefined;
}

const apiTraps = { get: getTool, has: (_, name) => findTool(name) !== undefined };
for (const trap of Object.getOwnPropertyNames(Reflect)) {
  apiTraps[trap] ??= (_, ...args) => Reflect[trap](allTools(), ...args);
}

export const api = new Proxy(tools, apiTraps);

Object.assign(globalThis, {
  api,
  input: {},
  rs: Object.freeze({
    callTool: withOptionalService(callTool),
    callToolAsync: withOptionalService(callToolAsync),
    awaitPromises,
    fail,
  }),
});
