// Running a script, and what came of it.

/** @import { Caller, Run, Target } from "./types.js" */
import { ask } from "./api.js";
import { button, card, failure, fill, h, listing } from "./dom.js";
import { timeline } from "./timeline.js";

const EXAMPLE =
  "const answer = await api.tool_name({});\nconsole.log(answer.status);\nreturn answer.content;";

/** Lays JSON out without parsing its numbers, which could lose digits. @param {string} text */
function indented(text) {
  try {
    JSON.parse(text);
  } catch {
    return text;
  }
  let depth = 0;
  const newline = () => `\n${"  ".repeat(depth)}`;
  return text.replace(/"(?:[^"\\]|\\.)*"|\[\]|\{\}|[[\]{},:]|\s+/g, (token) => {
    if (token === "[" || token === "{") depth += 1;
    if (token === "]" || token === "}") depth -= 1;
    if ("[{,".includes(token)) return token + newline();
    if ("]}".includes(token)) return newline() + token;
    return token === ":" ? ": " : token.trim();
  });
}

/** @param {Run} run */
function outcome(run) {
  const title = run.failed ? "Error" : "Result";
  const result = card(title, listing(`${title} text`, indented(run.result)));
  result.classList.toggle("failed", run.failed);
  return [
    result,
    run.logs && card("Logs", listing("Log lines", run.logs)),
    run.timeline && card("Timeline", timeline(run.timeline)),
  ];
}

/** @param {() => Target & Caller} trial */
export function runner(trial) {
  const code = h("textarea", {
    rows: "9",
    spellcheck: "false",
    placeholder: EXAMPLE,
    "aria-label": "Code",
  });
  const output = h("div", { class: "stack" });
  const status = h(
    "p",
    { class: "hint", role: "status" },
    "Calls reach the real backend. Ctrl+Enter runs.",
  );
  const start = button("Run", run, "primary");

  async function run() {
    if (start.ariaDisabled === "true" || output.ariaBusy === "true") return;
    output.ariaBusy = "true";
    status.textContent = "Running…";
    try {
      const answer = await ask("run", { ...trial(), code: code.value });
      fill(output, ...outcome(answer));
      status.textContent = answer.failed ? "The script failed." : "The script finished.";
    } catch (error) {
      fill(output, failure(error));
      status.textContent = "No result.";
    }
    output.ariaBusy = "false";
  }
  code.addEventListener(
    "keydown",
    (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && run(),
  );
  return {
    node: h(
      "div",
      { class: "stack" },
      card("Script", code, h("div", { class: "split" }, status, start)),
      output,
    ),
    /** @param {boolean} isAllowed */
    allow: (isAllowed) => void (start.ariaDisabled = String(!isAllowed)),
    /** @param {string} tool */
    insert(tool) {
      const member = /^[A-Za-z_]\w*$/.test(tool) ? `.${tool}` : `[${JSON.stringify(tool)}]`;
      const call = `await api${member}({})`;
      const text = code.value.trim()
        ? call
        : `const answer = ${call};\nreturn answer.ok ? answer.content : answer.error;`;
      const inside = code.selectionStart + text.indexOf("({})") + 2;
      code.setRangeText(text);
      code.focus();
      code.setSelectionRange(inside, inside);
    },
  };
}
