// Shows the page that the address names, and keeps it told of the Expositions.

/** @import { Overview, Page } from "./types.js" */
import { ask, coalesced, signIn } from "./api.js";
import { failure, fill, h } from "./dom.js";
import { overviewPage } from "./overview.js";
import { planPage } from "./plan.js";
import { playgroundPage } from "./playground.js";

const POLL_MS = 2000;

const main = /** @type {HTMLElement} */ (document.getElementById("page"));
const place = /** @type {HTMLElement} */ (document.getElementById("place"));
const trouble = h("div");
/** @type {Map<string, Page>} */
const pages = new Map();
/** @type {Page | undefined} */
let page;
/** What the page was last told, so that nothing is drawn again without a change. */
let told = "";

const refresh = coalesced(async () => {
  try {
    tell(await ask("overview", {}));
    fill(trouble);
  } catch (error) {
    const shown = failure(error);
    if (shown.textContent !== trouble.textContent) fill(trouble, shown);
  }
});

/** @param {Overview} overview */
function tell(overview) {
  const text = JSON.stringify(overview);
  if (text === told) return;
  told = text;
  place.textContent = overview.place;
  page?.update(overview);
}

/** @param {string} route */
function open(route) {
  const [, kind, namespace, name] = route.split("/");
  if (kind === "plans" && name) return planPage({ namespace, name }, refresh);
  if (kind === "playground" && name) return playgroundPage({ namespace, name });
  return overviewPage();
}

async function navigate() {
  await signIn();
  for (const [route, kept] of pages) if (!kept.lasts && !kept.isUnsaved?.()) pages.delete(route);
  const isFirst = !page;
  page = pages.get(location.hash) ?? open(location.hash);
  pages.set(location.hash, page);
  document.title = `${page.title} · toolgate`;
  fill(main, trouble, page.node);
  if (!isFirst) page.node.querySelector("h1")?.focus();
  if (told) page.update(JSON.parse(told));
  await refresh();
}

addEventListener("hashchange", navigate);
addEventListener("beforeunload", (event) => {
  if ([...pages.values()].some((kept) => kept.isUnsaved?.())) event.preventDefault();
});
await navigate();
setInterval(() => document.hidden || refresh(), POLL_MS);
