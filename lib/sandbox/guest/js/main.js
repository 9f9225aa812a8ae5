// Runs one script and reports how it ended.

import { ask, askJson, evaluate, install } from "native";
import { awaited, runUntil, timers } from "./events.js";
import { simplify } from "./output.js";
import { DeclaredFailure, missingTool, queueCalls, suggestTool } from "./tools.js";

const unhandled = new Map();
const stringify = JSON.stringify;
let source;

function trackRejection(promise, reason, handled) {
  if (handled) unhandled.delete(promise);
  else unhandled.set(promise, reason);
}

const OUTSIDE = new Set(["fetch", "require", "process", "XMLHttpRequest", "Deno", "window"]);

function adviceFor(error) {
  const isMisuse = /not a function|not iterable|of undefined|is not defined/.test(error.message);
  if (isMisuse && missingTool) return error.message.includes("there is no tool") ? "" : missingTool;
  const ignoresContent = /\bapi\b|callTool/.test(source) && !source.includes("content");
  if (isMisuse && ignoresContent && error instanceof TypeError) {
    return ". A call gives {ok, status, headers, content, error}: the answer is in `content`";
  }
  const name = error instanceof ReferenceError && /^(\S+) is not defined$/.exec(error.message)?.[1];
  if (!name) return "";
  if (OUTSIDE.has(name)) return ". Scripts have no network, files or modules; use `api`";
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

function execute(script) {
  let value;
  let returned = false;
  let failed = false;
  (async () => {
    try {
      value = await script();
      if (typeof value === "function") value = await callEntry(value);
      returned = true;
    } catch (error) {
      value = error;
      failed = true;
    }
  })();
  // Calls that nobody awaits may still fill the result. Timers are not waited for.
  if (!runUntil(() => failed || (returned && awaited.size === 0))) return ask("stalled");
  if (failed) throw value;
  if (unhandled.size > 0) throw unhandled.values().next().value;
  if (value === undefined && timers.size > 0) {
    ask("log", 0, "[warn] The script ended before its timers fired. Is an `await` missing?\n");
  }
  return askJson("return", 0, value);
}

function run(gathers) {
  if (gathers) queueCalls();
  let script;
  try {
    script = evaluate((source = ask("script")));
    execute(script);
  } catch (error) {
    try {
      report(script ? "throw" : "refuse", error);
    } catch (failure) {
      report("throw", new Error(`The script threw a value that cannot be shown: ${failure}`));
    }
  }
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
