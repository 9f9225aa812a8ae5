// What `tools/list` puts into a model's context in each mode.

/** @import { Cost } from "./types.js" */
/** @import { Draft } from "./draft.js" */
import { ask, coalesced } from "./api.js";
import { count, failure, fill, h, number } from "./dom.js";

const BYTES_PER_TOKEN = 4;

export const MODES = {
  TOOLS: "Clients see one tool for each operation.",
  CODE: "Clients see three tools: they search, read types, and run a script that calls the operations.",
  HYBRID: "Clients see one tool for each operation, and the three tools of CODE.",
};

/** @param {number} bytes */
function size(bytes) {
  if (bytes < 1000) return `${bytes} B`;
  return bytes < 1e6 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(2)} MB`;
}

/** @param {Cost} cost @param {number} most */
function row({ mode, tools, bytes }, most) {
  const bar = h("div", { class: "bar" });
  bar.style.width = `${(100 * bytes) / most}%`;
  return h(
    "tr",
    { "data-mode": mode, "data-bytes": String(bytes) },
    h("th", { scope: "row" }, mode),
    h("td", { class: "track", "aria-hidden": "true" }, bar),
    h("td", { class: "tokens" }, `≈ ${number(Math.round(bytes / BYTES_PER_TOKEN))} tokens`),
    h("td", { class: "quiet" }, `${count(tools, "tool")}, ${size(bytes)}`),
  );
}

/** @param {Draft} draft */
export function costChart(draft) {
  const rows = h("tbody");
  const table = h("table", { "aria-label": "Context that each mode costs" }, rows);
  const body = h("div", { class: "bars" }, h("p", { class: "quiet" }, "Measuring…"));
  const method =
    `The size of tools/list, with tokens estimated at ${BYTES_PER_TOKEN} bytes each. ` +
    "In CODE, the searches and types that a task asks for come on top.";
  const node = h(
    "div",
    { class: "chart" },
    h("h2", {}, "Context that each mode costs"),
    body,
    h("p", { class: "hint" }, method),
  );
  /** What the bars stand for. */
  let measured = "";

  const mark = () => {
    for (const tr of rows.rows)
      tr.ariaCurrent = String(tr.dataset.mode === draft.choices.toolExposureMode);
  };
  const measure = coalesced(async (isStale) => {
    body.ariaBusy = "true";
    try {
      const costs = await ask("cost", { ...draft.target, choices: draft.choices });
      const most = Math.max(...costs.map(({ bytes }) => bytes));
      fill(rows, ...costs.map((cost) => row(cost, most)));
      fill(body, table);
      mark();
    } catch (error) {
      measured = "";
      fill(body, failure(error));
    }
    body.ariaBusy = String(isStale());
  });
  return {
    node,
    draw() {
      mark();
      const wanted = [draft.description, draft.choices.readOnly, draft.states].join();
      if (!draft.description || wanted === measured) return;
      measured = wanted;
      void measure();
    },
    /** @param {string} why */
    giveUp: (why) => fill(body, h("p", { class: "quiet" }, why)),
  };
}
