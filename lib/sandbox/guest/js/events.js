// The event loop: promise jobs, timers, and tool calls that a promise waits for.

import { ask, runJobs } from "native";
import { awaitsAbort, noticeAbort } from "./signal.js";

/** By call number: what to do once the host has the answer. */
export const awaited = new Map();

export const timers = new Map();
let lastTimer = 0;

/** Whether the client must answer a question, which takes another run. */
export let needsAnswer = false;

const answers = [];

/** Waits until the run is where it stopped for this answer, so that all before it is repeated. */
export const answered = (answer) => new Promise((resolve) => answers.push(() => resolve(answer)));

export function unanswered() {
  needsAnswer = true;
  return new Promise(() => {});
}

function addTimer(callback, delay, args, repeats) {
  if (typeof callback !== "function") throw new TypeError("a timer needs a function");
  const period = Math.max(Number(delay) || 0, 0);
  timers.set(++lastTimer, { due: ask("elapsed") + period, period, repeats, callback, args });
  return lastTimer;
}

function nextTimer() {
  let next;
  for (const entry of timers) if (!next || entry[1].due < next[1].due) next = entry;
  return next ?? [];
}

/** Blocks until one call, timer or abort is due, and handles it. */
function handleEvent() {
  const [id, timer] = nextTimer();
  const call = ask("next", timer?.due ?? Infinity);
  if (call === 0) return noticeAbort();
  if (call !== undefined) return awaited.get(call)();
  if (timer.repeats) timer.due = ask("elapsed") + timer.period;
  else timers.delete(id);
  timer.callback.apply(undefined, timer.args);
}

/** Runs until `done()`; returns false if nothing is left that could make it true. */
export function runUntil(done) {
  for (runJobs(); !done(); runJobs()) {
    if (awaited.size === 0 && answers.length > 0) {
      for (const give of answers.splice(0)) give();
      continue;
    }
    const mayGoOn = awaited.size > 0 || (!needsAnswer && (timers.size > 0 || awaitsAbort()));
    if (!mayGoOn) return false;
    handleEvent();
  }
  return true;
}

const clearTimer = (id) => void timers.delete(id);

Object.assign(globalThis, {
  setTimeout: (callback, delay, ...args) => addTimer(callback, delay, args, false),
  setInterval: (callback, delay, ...args) => addTimer(callback, delay, args, true),
  clearTimeout: clearTimer,
  clearInterval: clearTimer,
  performance: { now: () => ask("performanceNow") },
});
