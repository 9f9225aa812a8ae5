// What users do on the page. Each returns what the page then shows.

import { renameSync, writeFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";

const mode = (page) => page.getByLabel("Tool exposure mode", { exact: true });
const press = (page, name) => page.getByRole("button", { name, exact: true }).click();
const region = (page, name) => page.getByRole("region", { name, exact: true }).innerText();

async function openPlan(page, name = "api") {
  await page.getByRole("link", { name: `Plan ${name}`, exact: true }).click();
  await page.locator(".bars tr, .card .notice.warning").first().waitFor();
}

async function saveOutcome(page) {
  const outcome = page
    .locator(".save")
    .getByText(/^Saved/)
    .or(page.locator(".save").getByRole("alert"));
  return outcome.innerText();
}

function chart(page) {
  const sizes = (rows) =>
    Object.fromEntries(rows.map(({ dataset }) => [dataset.mode, Number(dataset.bytes)]));
  return page.locator(".bars tr").evaluateAll(sizes);
}

export async function overview(page) {
  await page.locator(".exposition, [role=alert]").first().waitFor();
  return {
    rows: await page.locator(".exposition").allInnerTexts(),
    text: await page.locator("main").innerText(),
    address: page.url(),
  };
}

export async function setMode(page, wanted) {
  await openPlan(page);
  await mode(page).selectOption(wanted);
  await press(page, "Show YAML");
  const yaml = await region(page, "Manifest");
  await page.keyboard.press("Escape");
  await press(page, "Save");
  const outcome = await saveOutcome(page);
  return {
    outcome,
    yaml,
    chart: await chart(page),
    notes: await page.getByRole("note").allInnerTexts(),
  };
}

/** Withholds an operation while a save is under way, and then saves that too. */
export async function editWhileSaving(page) {
  await openPlan(page);
  await mode(page).selectOption("CODE");
  const tickFirst = async (route) => {
    await page.getByRole("checkbox").first().click();
    await route.continue();
  };
  await page.route("**/api/save", tickFirst, { times: 1 });
  await press(page, "Save");
  const status = await page.locator(".save[aria-busy=false]").getByRole("status").innerText();
  await press(page, "Save");
  await saveOutcome(page);
  return status;
}

/** Unticks the first row once the file has another operation, and gives the rows without a tick. */
export async function tickAfterChange(page, file, text) {
  await openPlan(page);
  writeFileSync(`${file}.draft`, text);
  renameSync(`${file}.draft`, file);
  // The new rows are drawn before their ticks come, and no count may be shown until then.
  await page.route("**/api/choose", (route) => setTimeout(200).then(() => route.continue()));
  await page.locator(".facts", { hasText: "13 operations" }).waitFor();
  await page.getByRole("checkbox").first().click();
  await page.getByText("12 of 13 operations offered").waitFor();
  return page.locator(".operations label:not(:has(:checked)) code").allTextContents();
}

export async function narrow(page) {
  await page.setViewportSize({ width: 380, height: 800 });
  await openPlan(page);
  const width = await page.evaluate(() => document.documentElement.scrollWidth);
  return { width, text: await region(page, "Operations") };
}

export async function unexposed(page) {
  const plans = page.getByRole("region", { name: "Plans without an Exposition" }).getByRole("link");
  await plans.first().waitFor();
  const links = await plans.allInnerTexts();
  await plans.first().click();
  await page.locator(".bars tr").first().waitFor();
  return { links, chart: await chart(page) };
}

/** Sets CODE and withholds the second operation that a search finds, with no pointer. */
export async function byKeyboard(page, query) {
  const { keyboard } = page;
  const tabTo = async (control) => {
    await control.waitFor();
    for (let presses = 0; presses < 25; presses++) {
      await keyboard.press("Tab");
      if (await control.evaluate((node) => node === document.activeElement)) return;
    }
    throw new Error(`Tab does not reach ${control}`);
  };
  await tabTo(page.getByRole("link", { name: "Plan api" }));
  await keyboard.press("Enter");
  await page.locator(".bars tr").first().waitFor();
  const before = await chart(page);
  await tabTo(mode(page));
  await keyboard.press("ArrowDown");
  await tabTo(page.getByLabel("Search operations"));
  await keyboard.type(query);
  await tabTo(page.getByRole("checkbox").first());
  await keyboard.press("ArrowDown");
  await keyboard.press("Space");
  await tabTo(page.getByRole("button", { name: "Save" }));
  await keyboard.press("Enter");
  const outcome = await saveOutcome(page);
  await page.locator(`.bars [data-mode=TOOLS]:not([data-bytes="${before.TOOLS}"])`).waitFor();
  const unnamed = (await page.locator("main").ariaSnapshot()).match(
    /- (button|checkbox|combobox|searchbox|textbox|link)(?! ").*/g,
  );
  return { outcome, chart: await chart(page), unnamed };
}

export async function playground(page, query, code, key) {
  await page.getByRole("link", { name: "Playground" }).click();
  const refusal = await page.getByRole("alert").innerText();
  await page.getByText("Key, token or port-forward", { exact: true }).click();
  await page.getByLabel("API key or access token").fill(key);
  await page.getByLabel("Search tools").fill(query);
  await page.locator(".found li:first-child", { hasText: query }).getByRole("button").click();
  const types = await page.getByRole("region", { name: "Types of" }).innerText();
  await page.getByLabel("Code", { exact: true }).fill(code);
  await page.keyboard.press("Control+Enter");
  const [result, logs] = [await region(page, "Result text"), await region(page, "Log lines")];
  const calls = await page
    .locator(".timeline li")
    .evaluateAll((rows) =>
      rows.map((row) => [row.querySelector("code").textContent, row.className]),
    );
  const stored = await page.evaluate(() =>
    JSON.stringify([localStorage, sessionStorage, document.cookie, location.href]),
  );
  return { refusal, types, result, logs, calls, stored };
}

/** Visits every page, and gives the text of each and any element that markup in it has made. */
export async function everywhere(page, code) {
  const seen = [];
  const look = async () =>
    seen.push({
      text: await page.locator("main").textContent(),
      made: await page.locator("main :is(img, script, blink)").count(),
    });
  await page.locator(".exposition").first().waitFor();
  await look();
  await openPlan(page);
  await look();
  await page.getByRole("link", { name: "Playground" }).click();
  await page.locator(".found button").first().click();
  await page.getByRole("region", { name: "Types of" }).waitFor();
  await page.getByLabel("Code", { exact: true }).fill(code);
  await press(page, "Run");
  await region(page, "Result text");
  await look();
  return seen;
}
