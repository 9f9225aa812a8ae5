// Saving a plan, or taking its YAML to where it is kept.

/** @import { Plan } from "./types.js" */
/** @import { Draft } from "./draft.js" */
import { Refusal, ask } from "./api.js";
import { button, copyButton, count, failure, fill, h, listing, notice, number } from "./dom.js";
import { isSame } from "./draft.js";

/** @param {Plan} plan */
export function homeNotices({ owner, home }) {
  return h(
    "div",
    { class: "stack" },
    owner &&
      notice(
        "warning",
        h(
          "strong",
          {},
          `${owner.tool} owns this plan${owner.source ? ` (${owner.source})` : ""}. `,
        ),
        "It may undo what you save here. To keep a change, commit it: Show YAML has the manifest.",
      ),
    home.kind === "cluster" &&
      !home.writable &&
      notice(
        "info",
        "You may read this plan but not change it. You can still try changes, and copy their YAML.",
      ),
  );
}

/** @param {Plan["home"]} home */
function destination(home) {
  if (home.kind === "file") return `to ${home.path}`;
  return home.kind === "cluster" ? "to the cluster" : "until this server stops";
}

/** @param {Draft} draft */
function summary({ saved, choices, offered, offeredWhenSaved, states }) {
  const parts = [];
  const mode = choices.toolExposureMode;
  if (mode !== saved.toolExposureMode) parts.push(`${saved.toolExposureMode} → ${mode}`);
  if (!isSame({ ...saved, toolExposureMode: mode }, choices)) {
    const from = offeredWhenSaved === null ? "" : `${number(offeredWhenSaved)} → `;
    parts.push(states.length ? from + count(offered, "operation") : "new rules");
  }
  return `Not saved: ${parts.join(", ")}`;
}

/** @param {string} yaml */
function showYaml(yaml) {
  const dialog = h("dialog", { "aria-label": "YAML to commit" });
  const actions = h(
    "div",
    { class: "toolbar" },
    copyButton(() => yaml, "the YAML"),
    button("Close", () => dialog.close()),
  );
  fill(
    dialog,
    h("header", { class: "split" }, h("h2", {}, "YAML to commit"), actions),
    listing("Manifest", yaml),
  );
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
}

/** @param {Draft} draft @param {Plan} plan @param {() => unknown} onSaved */
export function saveBar(draft, { home }, onSaved) {
  const status = h("p", { role: "status" });
  const trouble = h("div");
  let whenUnchanged = `Save applies changes ${destination(home)}.`;

  /** An action that waits for the edits under way, and shows why it failed. @param {() => Promise<void>} act */
  const action = (act) => async () => {
    await draft.settled;
    await act().catch(draw);
  };
  const reload = action(async () => draft.reset((await ask("plan", draft.target)).choices));
  const save = action(async () => {
    if (!draft.isChanged || node.ariaBusy === "true") return;
    node.ariaBusy = "true";
    await draft.save().finally(() => (node.ariaBusy = "false"));
    whenUnchanged = `Saved ${destination(home)}.`;
    draw();
    onSaved();
  });
  const yaml = action(async () => showYaml(await ask("yaml", draft.change)));
  const needChange = [button("Discard", reload), button("Save", save, "primary")];
  const actions = h(
    "div",
    { class: "toolbar" },
    home.kind !== "memory" && button("Show YAML", yaml),
    ...needChange,
  );
  const node = h(
    "footer",
    { class: "save" },
    trouble,
    h("div", { class: "split" }, status, actions),
  );

  /** @param {unknown} [error] */
  function draw(error) {
    status.textContent = draft.isChanged ? summary(draft) : whenUnchanged;
    status.className = draft.isChanged ? "unsaved" : "quiet";
    // Disabling a button would drop the keyboard's place on the page.
    for (const control of needChange) control.ariaDisabled = String(!draft.isChanged);
    const isConflict = error instanceof Refusal && error.status === 409;
    fill(
      trouble,
      isConflict
        ? notice("error", `${error.message} Discard shows the plan as it is now.`)
        : error !== undefined && failure(error),
    );
  }
  return { node, draw };
}
