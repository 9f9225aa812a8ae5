// When each call of a script ran.

/** @import { Timeline } from "./types.js" */
import { count, h, listing } from "./dom.js";

/** @param {number} ms */
function duration(ms) {
  return ms < 1000 ? `${ms.toFixed(ms < 10 ? 1 : 0)} ms` : `${(ms / 1000).toFixed(2)} s`;
}

/** @param {Timeline["calls"][number]} call @param {number} totalMs */
function row(call, totalMs) {
  const bar = h("span", { class: "bar" });
  bar.style.marginLeft = `${(100 * call.startMs) / totalMs}%`;
  bar.style.width = `${(100 * call.durationMs) / totalMs}%`;
  const summary = h(
    "summary",
    {},
    h("code", {}, call.tool),
    h(
      "span",
      { class: "track", role: "img", "aria-label": `starts at ${duration(call.startMs)}` },
      bar,
    ),
    h("span", { class: "outcome" }, call.outcome),
    h("span", { class: "quiet" }, duration(call.durationMs)),
  );
  const given =
    typeof call.arguments === "string" ? call.arguments : JSON.stringify(call.arguments, null, 2);
  return h(
    "li",
    { class: call.ok ? "" : "failed" },
    h("details", {}, summary, listing(`Arguments of ${call.tool}`, given)),
  );
}

/** @param {Timeline} run */
export function timeline({ durationMs, calls }) {
  const total = h(
    "p",
    { class: "hint" },
    `${count(calls.length, "call")} in ${duration(durationMs)}`,
  );
  return h(
    "div",
    {},
    h("ol", { class: "timeline" }, ...calls.map((call) => row(call, durationMs || 1))),
    total,
  );
}
