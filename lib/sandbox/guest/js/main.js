// Runs one script and reports how it ended.

import {
  ask,
  askJson,
  compile,
  evaluate,
  install,
  isSettled,
  restore,
  runJobs,
  settledValue,
} from "native";
import { awaited, runUntil, timers } from "./events.js";
import { call } from "./handler.js";
import { simplify } from "./output.js";
import { abortReason } from "./signal.js";
import {
  DeclaredFailure,
  apiName,
  missingTool,
  nameApi,
  queueCalls,
  suggestTool,
} from "./tools.js";

// Kinds of program, as the host numbers them. Any other is a `script`.
const CODE = 0;
const HANDLER = 2;

const unhandled = new Map();
const resolve = Promise.resolve.bind(Promise);
const stringify = JSON.stringify;

function trackRejection(promise, reason, handled) {
  if (handled) unhandled.delete(promise);
  else unhandled.set(promise, reason);
}

const OUTSIDE = new Set(["fetch", "require", "process", "XMLHttpRequest", "Deno", "window"]);

function adviceFor(error) {
  const isMisuse = /not a function|not iterable|of undefined|is not defined/.test(error.message);
  if (isMisuse && missingTool) return error.message.includes("there is no tool") ? "" : missingTool;
  const source = ask("source");
  const ignoresContent = /\bapi\b|callTool/.test(source) && !source.includes("content");
  if (isMisuse && ignoresContent && error instanceof TypeError) {
    return ". A call gives {ok, status, headers, content, error}: the answer is in `content`";
  }
  const name = error instanceof ReferenceError && /^(\S+) is not defined$/.exec(error.message)?.[1];
  if (!name) return "";
  const useTools = `use \`${apiName ?? "rs.callTool"}\``;
  if (OUTSIDE.has(name)) return `. Scripts have no network, files or modules; ${useTools}`;
  if (name === "api") return `. To call a tool, ${useTools}`;
  if (name === "Buffer") return ". Use atob, btoa, TextEncoder and TextDecoder";
  return ask("hasTool", 0, name) ? `. Did you mean ${suggestTool(name)}?` : "";
}

function describe(error) {
  if (Object(error) !== error) return String(error);
  if (!(error instanceof Error)) return stringify(error) ?? String(error);
  return String(error).replace(/^Error: /, "") + adviceFor(error);
}

function report(request, error) {
  if (error instanceof DeclaredFailure) {
    return askJson("fail", 0, { message: error.message, data: error.data });
  }
  // A request too large for the allocator to pass on. Any other exhausts the memory for good.
  if (error instanceof InternalError && error.message === "out of memory") return ask("exhausted");
  return ask(request, 0, describe(error), typeof error?.stack === "string" ? error.stack : "");
}

/** Models sometimes write `(rs, api) => ...`, `({ api }) => ...` or `(ctx) => ctx.api...`. */
function callEntry(entry) {
  const { api, rs, input } = globalThis;
  const context = { api, rs, input };
  const known = { __proto__: null, ...context, "{": context, ctx: context, context };
  const [, list] = /^(?:async\s*)?(?:function[^(]*)?\(?((?:\s*\w+\s*,)*\s*(?:\w*\b|\{)?)/.exec(entry);
  const values = list.split(",").map((name) => known[name.trim()]);
  return entry(...values.slice(0, values.findLastIndex(Boolean) + 1));
}

const argumentFor = (kind) => (kind === HANDLER ? call : { input: call.input, rs: globalThis.rs });

function settle(promise) {
  runJobs();
  if (!isSettled(promise) && !runUntil(() => isSettled(promise))) ask("stalled");
  return settledValue(promise);
}

function execute(script, kind) {
  let value = settle(script());
  if (typeof value === "function") {
    value = settle(resolve(kind === CODE ? callEntry(value) : value(argumentFor(kind))));
  }
  // Calls that nobody awaits may still fill the result. Timers are not waited for.
  if (awaited.size > 0) runUntil(() => awaited.size === 0);
  if (unhandled.size > 0) throw unhandled.values().next().value;
  if (value === undefined && timers.size > 0) {
    ask("log", 0, "[warn] The script ended before its timers fired. Is an `await` missing?\n");
  }
  return askJson("return", 0, value);
}

/** Only the first run of a stored body parses it. */
function loadStored(kind) {
  delete globalThis.api;
  nameApi(kind === HANDLER ? "ctx.api" : undefined);
  if (kind === HANDLER) Object.setPrototypeOf(globalThis, call);
  globalThis.input = call.input = ask("input");
  const bytecode = ask("bytecode");
  if (bytecode) return restore(bytecode);
  ask("compiled", 0, compile(ask("source")));
  return restore(ask("bytecode"));
}

function run(kind, gathers) {
  if (gathers) queueCalls();
  let script;
  try {
    script = kind === CODE ? evaluate(ask("source")) : loadStored(kind);
    execute(script, kind);
  } catch (error) {
    try {
      report(script ? "throw" : "refuse", error);
    } catch (failure) {
      report("throw", new Error(`The script threw a value that cannot be shown: ${failure}`));
    }
  }
  // The listeners may still be cleaning up.
  if (abortReason) runUntil(() => false);
}

/** QuickJS makes built-in functions on first use. Made now, they are part of the snapshot. */
function makeBuiltins(object, seen) {
  if (Object(object) !== object || object === globalThis.api || seen.has(object)) return;
  seen.add(object);
  for (const key of Reflect.ownKeys(object)) {
    makeBuiltins(Reflect.getOwnPropertyDescriptor(object, key).value, seen);
  }
}

makeBuiltins([Object, Array, String, Number, Math, JSON, Map, Set, Promise], new Set());
install({ run, trackRejection, simplify });
