// What a handler sees besides `rs`. Most handlers use little of it, so it is fetched when read.

import { ask, askJson } from "native";
import { answered, unanswered } from "./events.js";
import { watchSignal } from "./signal.js";
import { api } from "./tools.js";

const LEVELS = ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];
const parse = JSON.parse;
let facts;
let questions = 0;

const fact = (name) => (facts ??= parse(ask("facts")))[name];

function progress(done, total, message) {
  if (!Number.isFinite(done) || !Number.isFinite(total ?? 0)) {
    throw new TypeError("ctx.progress takes a number, then perhaps the total and a message");
  }
  ask("progress", 0, [done, total], String(message ?? ""));
}

function log(level, data) {
  if (!LEVELS.includes(level)) {
    throw new TypeError(`ctx.log takes a level (${LEVELS.join(", ")}), then the data`);
  }
  askJson("notify", 0, level, data);
}

async function question(topic, params, key) {
  if (typeof params !== "object" || params === null || Array.isArray(params)) {
    throw new TypeError(`ctx.${topic} takes an object`);
  }
  questions += 1;
  const answer = ask(topic, 0, String(key ?? `${topic}-${questions}`), params);
  return answer === undefined ? unanswered() : answered(parse(answer));
}

const ctx = {
  api,
  get session() {
    return fact("session");
  },
  get client() {
    return fact("client");
  },
  progress,
  log,
  elicit: (params, key) => question("elicit", params, key),
  sample: (params, key) => question("sample", params, key),
  roots: (key) => question("roots", {}, key),
};

/** The argument of a handler's function, and the prototype of its global object. */
export const call = { input: undefined, ctx };

/** The script may still assign to it, as to any other name. */
function offer(name, get) {
  function set(value) {
    const plain = { value, writable: true, enumerable: true, configurable: true };
    Object.defineProperty(this, name, plain);
  }
  Object.defineProperty(call, name, { get, set, enumerable: true, configurable: true });
}

offer("signal", watchSignal);
for (const name of ["transport", "accessMode", "request", "requestId", "correlationId"]) {
  offer(name, () => fact(name));
}
