// A plan's page: its mode, what that costs, and its operations.

/** @import { Mode, Page, Plan, Target } from "./types.js" */
import { ask } from "./api.js";
import { MODES, costChart } from "./chart.js";
import { card, failure, field, fill, h, heading, notice } from "./dom.js";
import { Draft } from "./draft.js";
import { expositionList } from "./exposition.js";
import { operationList } from "./operations.js";
import { rulesEditor } from "./rules.js";
import { homeNotices, saveBar } from "./save.js";

/** @param {Target} target @param {() => unknown} onSaved @returns {Page} */
export function planPage(target, onSaved) {
  const expositions = expositionList("plan");
  const body = h("div", { class: "stack" }, h("p", { class: "quiet" }, "Reading the plan…"));
  /** @type {Draft | undefined} */
  let draft;
  ask("plan", target).then(
    (plan) => (draft = edit(body, target, plan, onSaved)),
    (error) => fill(body, failure(error)),
  );
  const title = heading(target.name, `ConfigurationPlan in ${target.namespace}`);
  return {
    title: `Plan ${target.name}`,
    node: h("div", { class: "stack" }, title, expositions.node, body),
    update(overview) {
      expositions.show(
        overview.expositions.filter(
          (e) => e.namespace === target.namespace && e.plan === target.name,
        ),
      );
      void draft?.catchUp();
    },
    isUnsaved: () => draft?.isChanged ?? false,
  };
}

/** @param {HTMLElement} body @param {Target} target @param {Plan} plan @param {() => unknown} onSaved */
function edit(body, target, plan, onSaved) {
  const draft = new Draft(target, plan.choices, draw);
  const mode = h("select", {}, ...Object.keys(MODES).map((name) => h("option", {}, name)));
  mode.addEventListener("change", () => draft.setMode(/** @type {Mode} */ (mode.value)));
  const meaning = h("p", { class: "quiet", "aria-live": "polite" });
  const chart = costChart(draft);
  const rules = rulesEditor(draft);
  const bar = saveBar(draft, plan, onSaved);
  const operations = h(
    "div",
    {},
    h("p", { class: "quiet" }, `Reading the description of ${plan.service}…`),
  );
  /** @type {ReturnType<typeof operationList> | undefined} */
  let list;

  /** @param {unknown} [error] */
  function draw(error) {
    mode.value = draft.choices.toolExposureMode;
    meaning.textContent = MODES[draft.choices.toolExposureMode];
    if (list && draft.isOutdated) readOperations();
    for (const part of [chart, rules, list]) part?.draw();
    bar.draw(error);
  }

  function readOperations() {
    list = undefined;
    ask("operations", target).then(
      (answer) => {
        draft.describe(answer.description);
        list = operationList(draft, answer.operations);
        const notes = answer.notes.map((note) => notice("info", note));
        fill(operations, h("div", { class: "stack" }, ...notes, list.node));
      },
      (error) => {
        const rest = h("p", {}, "You can still set the mode, and edit the rules below.");
        fill(operations, notice("warning", h("p", {}, error.message), rest));
        chart.giveUp("The chart needs the description, which could not be read.");
        rules.node.open = true;
      },
    );
  }

  readOperations();
  const choice = h("div", { class: "mode" }, field("Tool exposure mode", mode), meaning);
  fill(
    body,
    homeNotices(plan),
    h(
      "section",
      { class: "card mode-and-cost", "aria-label": "Mode and cost" },
      choice,
      chart.node,
    ),
    card("Operations", operations, rules.node),
    bar.node,
  );
  draw();
  return draft;
}
