// The operations of a description, to search and tick.

/** @import { Operation, State } from "./types.js" */
/** @import { Draft } from "./draft.js" */
import { button, count, h, number, rove } from "./dom.js";

/** Rows enter the page this many at a time, as the list is scrolled. */
const BATCH = 60;

/** @type {Partial<Record<State, string>>} */
const LOCKS = {
  service: "Not imported by the Service",
  tags: "Kept out by a tag rule",
  readOnly: "The plan is read-only",
};

/** @param {Operation} operation */
function row({ name, summary, tags, changes }) {
  const box = h("input", { type: "checkbox", tabindex: "-1" });
  const aside = h("span", { class: "aside" }, tags.join(", "));
  const [, method, path] = /^(?:([A-Z]+) )?(.*)$/s.exec(name) ?? [];
  const verb = method && h("span", { class: changes ? "method changes" : "method" }, `${method} `);
  const label = h(
    "label",
    {},
    box,
    h("code", {}, verb, h("span", {}, path)),
    h("span", { class: "summary", title: summary }, summary),
    aside,
  );
  const text = [name, summary, ...tags].join(" ").toLowerCase();
  return { node: h("li", {}, label), box, aside, name, tags, text };
}

/** @param {Operation[]} operations */
function tagFilter(operations) {
  /** @type {Map<string, number>} */
  const sizes = new Map();
  for (const tag of operations.flatMap(({ tags }) => tags))
    sizes.set(tag, (sizes.get(tag) ?? 0) + 1);
  const options = [...sizes]
    .sort(([a], [b]) => a.localeCompare(b))
    .map(([tag, size]) => h("option", { value: tag }, `${tag} (${size})`));
  const select = h(
    "select",
    { "aria-label": "Tag" },
    h("option", { value: "" }, "All tags"),
    ...options,
  );
  select.hidden = !options.length;
  return select;
}

/** @param {Draft} draft @param {Operation[]} operations */
export function operationList(draft, operations) {
  const rows = operations.map(row);
  let shown = rows;
  const search = h("input", {
    type: "search",
    placeholder: "Search operations",
    "aria-label": "Search operations",
  });
  const tag = tagFilter(operations);
  const which = h(
    "select",
    { "aria-label": "Show" },
    ...["All", "Offered", "Not offered"].map((name) => h("option", {}, name)),
  );
  const list = h("ul", {
    class: "operations",
    "aria-label": "Operations; move with the arrow keys",
  });
  /** @param {number} more */
  const extend = (more) =>
    list.append(
      ...shown
        .slice(list.children.length)
        .slice(0, more)
        .map(({ node }) => node),
    );
  list.addEventListener(
    "scroll",
    () => list.scrollTop + 3 * list.clientHeight > list.scrollHeight && extend(BATCH),
  );
  list.addEventListener("keydown", ({ key }) =>
    extend(key === "End" ? shown.length : Number(key === "ArrowDown")),
  );
  const restart = rove(list, () => [...list.querySelectorAll("input")]);
  const tally = h("p", { class: "hint", role: "status" });

  const writeTally = () => {
    // Until toolgate has said what is offered, no box is ticked and any count would be wrong.
    if (draft.states.length !== rows.length) return;
    const filtered = shown.length < rows.length ? `; ${number(shown.length)} shown` : "";
    tally.textContent = `${number(draft.offered)} of ${count(rows.length, "operation")} offered${filtered}`;
  };
  const filter = () => {
    const words = search.value.toLowerCase().split(/\s+/);
    shown = rows.filter(
      ({ box, tags, text }) =>
        words.every((word) => text.includes(word)) &&
        (tag.value === "" || tags.includes(tag.value)) &&
        (which.value === "All" || box.checked === (which.value === "Offered")),
    );
    list.replaceChildren();
    extend(BATCH);
    list.scrollTop = 0;
    restart();
    writeTally();
  };
  for (const control of [search, tag, which]) control.addEventListener("input", filter);
  for (const { box, name } of rows) {
    // A locked box stays in reach of the keyboard, so that its reason can be read.
    box.addEventListener("click", (event) =>
      box.ariaDisabled === "true" ? event.preventDefault() : draft.pick([name], box.checked),
    );
  }
  /** @param {boolean} isOffered */
  const pickShown = (isOffered) =>
    draft.pick(
      shown.map(({ name }) => name),
      isOffered,
    );
  const bulk = [
    button("Offer shown", () => pickShown(true)),
    button("Withhold shown", () => pickShown(false)),
  ];
  filter();
  return {
    node: h("div", {}, h("div", { class: "toolbar" }, search, tag, which, ...bulk), list, tally),
    draw() {
      draft.states.forEach((state, index) => {
        const { box, aside, tags } = rows[index];
        box.checked = state === "offered";
        box.ariaDisabled = String(state in LOCKS);
        const text = LOCKS[state] ?? tags.join(", ");
        if (aside.textContent !== text) aside.textContent = text;
      });
      writeTally();
    },
  };
}
