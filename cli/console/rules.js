// The plan's rules of selection, as they will be saved.

/** @import { RuleList } from "./types.js" */
/** @import { Draft } from "./draft.js" */
import { field, h } from "./dom.js";

/** @type {[RuleList, string][]} */
const LISTS = [
  ["includedOperations", "One on a line; * matches any text. Empty means all."],
  ["excludedOperations", "One on a line; * matches any text."],
  ["includedTags", "One on a line. Empty means all."],
  ["excludedTags", "One on a line."],
];

/** @param {Draft} draft */
export function rulesEditor(draft) {
  const lists = LISTS.map(([name, hint]) => {
    const area = h("textarea", { rows: "4", spellcheck: "false", wrap: "off" });
    area.addEventListener("input", () => {
      const lines = area.value.split("\n").map((line) => line.trim());
      draft.setRules({ [name]: lines.filter(Boolean) });
    });
    return { name, area, node: field(name, area, hint) };
  });
  const readOnly = h("input", { type: "checkbox" });
  readOnly.addEventListener("change", () => draft.setRules({ readOnly: readOnly.checked }));
  const node = h(
    "details",
    {},
    h("summary", {}, "Patterns and tag rules"),
    h("div", { class: "pairs" }, ...lists.map((list) => list.node)),
    h(
      "label",
      { class: "check" },
      readOnly,
      "Offer only operations that change nothing (readOnly)",
    ),
  );
  return {
    node,
    draw() {
      readOnly.checked = draft.choices.readOnly;
      for (const { name, area } of lists) {
        if (area !== document.activeElement) area.value = draft.choices[name].join("\n");
      }
    },
  };
}
