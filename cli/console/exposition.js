// How an Exposition is shown, on every page.

/** @import { Exposition } from "./types.js" */
import { copyButton, count, fill, h } from "./dom.js";

const HEALTH = { ready: "Ready", waiting: "Waiting", failing: "Failing" };

/** @param {Pick<Exposition, "namespace" | "plan">} exposition */
export function planLink({ namespace, plan }, label = `Plan ${plan}`) {
  return h("a", { href: `#/plans/${namespace}/${plan}` }, label);
}

/** @param {Exposition} exposition @param {"plan" | "playground"} [here] The link to leave out. */
function row(exposition, here) {
  const { namespace, name, health, cause, url, mode, operations } = exposition;
  const label = `${namespace}/${name}`;
  const facts = [mode, operations !== null && count(operations, "operation")].filter(Boolean);
  const playground = { href: `#/playground/${label}`, "aria-label": `Playground of ${label}` };
  return h(
    "li",
    { class: "exposition", "data-name": label },
    h("span", { class: `health ${health}` }, HEALTH[health]),
    h(
      "div",
      { class: "about" },
      h(
        "div",
        { class: "name" },
        h("span", { class: "quiet" }, `${namespace} / `),
        h("strong", {}, name),
      ),
      url &&
        h(
          "div",
          { class: "url" },
          h("code", {}, url),
          copyButton(() => url, `the URL of ${label}`),
        ),
      health !== "ready" && h("p", { class: `cause ${health}` }, cause),
    ),
    h("span", { class: "facts quiet" }, facts.join(" · ")),
    h(
      "div",
      { class: "links" },
      here !== "plan" && planLink(exposition),
      here !== "playground" && h("a", playground, "Playground"),
    ),
  );
}

/** @param {"plan" | "playground"} [here] */
export function expositionList(here) {
  const node = h("ul", { class: "card expositions", "aria-label": "Expositions" });
  /** Rows by their content: one that has not changed stays, and so does the focus in it. */
  let rows = new Map();
  /** @param {Exposition[]} expositions */
  const show = (expositions) => {
    const focused = document.activeElement;
    const before = rows;
    rows = new Map();
    for (const exposition of expositions) {
      const content = JSON.stringify(exposition);
      rows.set(content, before.get(content) ?? row(exposition, here));
    }
    fill(node, ...rows.values());
    if (focused instanceof HTMLElement && node.contains(focused))
      focused.focus({ preventScroll: true });
  };
  return { node, show };
}
