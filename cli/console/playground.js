// Trying an Exposition as an agent would: search, types, a script.

/** @import { Page, Target } from "./types.js" */
import { field, fill, h, heading, notice } from "./dom.js";
import { expositionList, planLink } from "./exposition.js";
import { finder } from "./finder.js";
import { runner } from "./runner.js";

/** @param {Target} target @returns {Page} */
export function playgroundPage(target) {
  const expositions = expositionList("playground");
  const notices = h("div");
  const key = h("input", { type: "password", autocomplete: "off" });
  const forward = h("input", {
    type: "url",
    placeholder: "http://localhost:7777",
    spellcheck: "false",
  });
  const trial = () => ({ ...target, key: key.value.trim(), forward: forward.value.trim() });
  const script = runner(trial);
  const tools = finder(trial, script.insert);
  for (const input of [key, forward]) input.addEventListener("change", tools.search);
  const connection = h(
    "details",
    { class: "card connection" },
    h("summary", {}, "Key, token or port-forward"),
    h(
      "div",
      { class: "pairs" },
      field("API key or access token", key, "Sent to this Exposition only, and not stored."),
      field(
        "Port-forward URL",
        forward,
        "Where kubectl port-forward brings the proxy to this machine.",
      ),
    ),
  );
  const title = heading("Playground", `${target.namespace} / ${target.name}`);
  const columns = h("div", { class: "playground" }, tools.node, script.node);
  /** What the last search depended on. */
  let searched = "";
  return {
    title: `Playground of ${target.name}`,
    node: h("div", { class: "stack" }, title, expositions.node, notices, connection, columns),
    update(overview) {
      const found = overview.expositions.find(
        (e) => e.namespace === target.namespace && e.name === target.name,
      );
      expositions.show(found ? [found] : []);
      const why =
        "Scripts need the mode CODE or HYBRID. Search and types below are what those would give, worked out on this machine. ";
      fill(
        notices,
        found?.mode === "TOOLS" && notice("info", why, planLink(found, "Change the mode")),
      );
      connection.hidden = found?.mode === "TOOLS";
      script.allow(found?.mode !== "TOOLS");
      if (searched === JSON.stringify(found)) return;
      searched = JSON.stringify(found);
      void tools.search();
    },
    lasts: true,
  };
}
