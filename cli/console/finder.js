// Searching for tools, and reading their types.

/** @import { Caller, Found, Target } from "./types.js" */
import { ask, coalesced } from "./api.js";
import { button, card, count, failure, fill, h, listing, rove } from "./dom.js";

/** Typing sends no request for each key, which a plan's rate limit would count. */
const PAUSE_MS = 150;

/** @param {string} tool @param {string} text */
function declarations(tool, text) {
  // Every answer starts with the same declarations, so here the tool's own come first.
  const own = Math.max(0, text.indexOf("declare const api"));
  const lines = `${text.slice(own)}\n${text.slice(0, own)}`.split("\n");
  return listing(
    `Types of ${tool}`,
    ...lines.map((line) => h("div", /^\s*\/[/*]/.test(line) ? { class: "quiet" } : {}, line)),
  );
}

/** @param {() => Target & Caller} trial @param {(tool: string) => void} use */
export function finder(trial, use) {
  const query = h("input", {
    type: "search",
    placeholder: "A task in plain words",
    "aria-label": "Search tools",
  });
  const list = h("ul", { class: "found", "aria-label": "Tools; move with the arrow keys" });
  const tally = h("div", { class: "hint", role: "status" }, "Searching…");
  const types = h(
    "div",
    {},
    h("p", { class: "quiet" }, "Choose a tool to read what it takes and returns."),
  );
  const buttons = () => [...list.querySelectorAll("button")];
  const restart = rove(list, buttons);
  let chosen = "";

  const read = coalesced(async () => {
    const tool = chosen;
    try {
      const text = await ask("types", { ...trial(), tool });
      fill(
        types,
        declarations(tool, text),
        button("Add a call to the script", () => use(tool)),
      );
    } catch (error) {
      fill(types, failure(error));
    }
  });
  /** @param {Found["tools"][number]} tool */
  const entry = ({ name, description }) => {
    const choose = h(
      "button",
      { type: "button", tabindex: "-1" },
      h("code", {}, name),
      h("span", { class: "quiet" }, description),
    );
    choose.ariaPressed = String(name === chosen);
    choose.addEventListener("click", () => {
      chosen = name;
      for (const other of buttons()) other.ariaPressed = String(other === choose);
      void read();
    });
    return h("li", {}, choose);
  };
  const search = coalesced(async (isStale) => {
    try {
      const { tools, matched } = await ask("search", { ...trial(), query: query.value });
      if (isStale()) return;
      fill(list, ...tools.map(entry));
      list.scrollTop = 0;
      fill(
        tally,
        matched > tools.length
          ? `The first ${tools.length} of ${count(matched, "tool")}`
          : count(matched, "tool"),
      );
    } catch (error) {
      fill(list);
      fill(tally, failure(error));
    }
    restart();
  });
  let pause = 0;
  query.addEventListener("input", () => {
    clearTimeout(pause);
    pause = setTimeout(search, PAUSE_MS);
  });
  return {
    node: h("div", { class: "stack" }, card("Search", query, list, tally), card("Types", types)),
    search,
  };
}
