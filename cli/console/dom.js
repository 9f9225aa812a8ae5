// Building elements. Strings only ever become text nodes or attribute values.

/** @typedef {Node | string | null | undefined | false} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  fill(element, ...children);
  return element;
}

/** @param {Element} parent @param {Child[]} children */
export function fill(parent, ...children) {
  parent.replaceChildren(...children.flatMap((child) => child || []));
}

/** @param {string} label @param {() => unknown} act */
export function button(label, act, kind = "") {
  const element = h("button", { type: "button", class: kind }, label);
  element.addEventListener("click", act);
  return element;
}

/** @param {() => string} text @param {string} what */
export function copyButton(text, what) {
  const element = button("Copy", async () => {
    element.textContent = await navigator.clipboard.writeText(text()).then(
      () => "Copied",
      () => "Not allowed",
    );
    setTimeout(() => (element.textContent = "Copy"), 1500);
  });
  element.ariaLabel = `Copy ${what}`;
  return element;
}

let fields = 0;

/** A control under its label. @param {string} label @param {HTMLElement} control */
export function field(label, control, hint = "") {
  control.id = `field-${++fields}`;
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  const note = hint && h("p", { id: `${control.id}-hint`, class: "hint" }, hint);
  return h("div", { class: "field" }, h("label", { for: control.id }, label), control, note);
}

/** @param {string} title @param {Child[]} children */
export function card(title, ...children) {
  return h("section", { class: "card", "aria-label": title }, h("h2", {}, title), ...children);
}

/** @param {"info" | "warning" | "error"} level @param {Child[]} children */
export function notice(level, ...children) {
  return h(
    "div",
    { class: `notice ${level}`, role: level === "error" ? "alert" : "note" },
    ...children,
  );
}

/** @param {unknown} error */
export function failure(error) {
  return notice("error", error instanceof Error ? error.message : String(error));
}

/** Text that may scroll, and so takes the focus. @param {string} label @param {Child[]} text */
export function listing(label, ...text) {
  return h("pre", { tabindex: "0", role: "region", "aria-label": label }, ...text);
}

/** @param {string} title @param {Child[]} details */
export function heading(title, ...details) {
  const back = h(
    "nav",
    { "aria-label": "Breadcrumb" },
    h("a", { href: "#/" }, "Expositions"),
    " / ",
    ...details,
  );
  return h("header", { class: "heading" }, back, h("h1", { tabindex: "-1" }, title));
}

/** @param {number} amount */
export function number(amount) {
  return amount.toLocaleString("en");
}

/** @param {number} amount @param {string} noun */
export function count(amount, noun) {
  return `${number(amount)} ${noun}${amount === 1 ? "" : "s"}`;
}

/**
 * Makes a long list one stop for the Tab key, with arrow keys inside it.
 * @param {HTMLElement} list
 * @param {() => HTMLElement[]} shown The controls that can be reached, in order.
 * @returns {() => void} To call when those change.
 */
export function rove(list, shown) {
  /** @type {HTMLElement | undefined} */
  let stop;
  /** @param {HTMLElement | undefined} control */
  const stopAt = (control) => {
    if (stop) stop.tabIndex = -1;
    stop = control;
    if (stop) stop.tabIndex = 0;
  };
  list.addEventListener("focusin", ({ target }) =>
    stopAt(shown().find((control) => control === target) ?? stop),
  );
  list.addEventListener("keydown", (event) => {
    const controls = shown();
    /** @type {Record<string, number | undefined>} */
    const steps = {
      ArrowDown: 1,
      ArrowUp: -1,
      PageDown: 10,
      PageUp: -10,
      Home: -Infinity,
      End: Infinity,
    };
    const step = steps[event.key];
    if (!step || !stop) return;
    event.preventDefault();
    controls[Math.max(0, Math.min(controls.length - 1, controls.indexOf(stop) + step))].focus();
  });
  return () => stopAt(shown()[0]);
}
