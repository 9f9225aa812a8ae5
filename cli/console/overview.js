// The first page: every Exposition, those that need attention first.

/** @import { Exposition, Page } from "./types.js" */
import { count, fill, h, notice } from "./dom.js";
import { expositionList } from "./exposition.js";

const URGENCY = ["failing", "waiting", "ready"];

/** @returns {Page} */
export function overviewPage() {
  /** @type {Exposition[]} */
  let all = [];
  const list = expositionList();
  const summary = h("p", { class: "quiet", role: "status" });
  const notices = h("div");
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
      show();
    },
  };
}
