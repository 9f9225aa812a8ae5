// The first page: every Exposition, those that need attention first.

/** @import { Exposition, Overview, Page } from "./types.js" */
import { card, count, fill, h, notice } from "./dom.js";
import { expositionList, planLink } from "./exposition.js";

const URGENCY = ["failing", "waiting", "ready"];

/** @param {Overview} overview */
function unexposedPlans({ expositions, plans }) {
  const exposed = new Set(expositions.map(({ namespace, plan }) => `${namespace}/${plan}`));
  const items = plans
    .filter(({ namespace, name }) => !exposed.has(`${namespace}/${name}`))
    .map(({ namespace, name }) =>
      h("li", {}, planLink({ namespace, plan: name }, `${namespace} / ${name}`)),
    );
  return items.length ? card("Plans without an Exposition", h("ul", {}, ...items)) : null;
}

/** @returns {Page} */
export function overviewPage() {
  /** @type {Exposition[]} */
  let all = [];
  const list = expositionList();
  const summary = h("p", { class: "quiet", role: "status" });
  const notices = h("div");
  const plans = h("div");
  const filter = h("input", {
    type: "search",
    placeholder: "Filter",
    "aria-label": "Filter Expositions",
  });
  const show = () => {
    const wanted = filter.value.trim().toLowerCase();
    list.show(
      all.filter(({ namespace, name, plan }) =>
        `${namespace}/${name} ${plan}`.toLowerCase().includes(wanted),
      ),
    );
  };
  filter.addEventListener("input", show);
  const title = h("div", {}, h("h1", { tabindex: "-1" }, "Expositions"), summary);
  return {
    title: "Expositions",
    node: h(
      "div",
      { class: "stack" },
      h("header", { class: "heading split" }, title, filter),
      notices,
      list.node,
      plans,
    ),
    update(overview) {
      all = overview.expositions.toSorted(
        (a, b) => URGENCY.indexOf(a.health) - URGENCY.indexOf(b.health),
      );
      const troubled = all.filter(({ health }) => health !== "ready").length;
      summary.textContent = `${count(all.length, "MCP endpoint")}${troubled ? `, ${troubled} not ready` : ""}`;
      fill(
        notices,
        overview.notice && notice("warning", overview.notice),
        !all.length &&
          notice("info", "There is no Exposition here yet. toolgate init DESCRIPTION writes one."),
      );
      // Links that are drawn again would lose the focus.
      const unexposed = unexposedPlans(overview);
      if (unexposed?.textContent !== plans.textContent) fill(plans, unexposed);
      show();
    },
  };
}
