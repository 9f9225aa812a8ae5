// One browser for many tests: driver.ts CHROMIUM
// Each line of input is [scenario, link, ...arguments]; each line of output is what it saw.

import { createInterface } from "node:readline";
import { chromium } from "playwright-core";
import * as scenarios from "./scenarios.ts";

const browser = await chromium.launch({
  executablePath: process.argv[2],
  args: ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-quic"],
});

for await (const line of createInterface({ input: process.stdin })) {
  const [name, link, ...rest] = JSON.parse(line);
  const page = await browser.newPage({ viewport: { width: 1200, height: 800 } });
  page.setDefaultTimeout(90_000);
  const faults = [];
  page.on("pageerror", (error) => faults.push(String(error)));
  page.on(
    "console",
    (message) => /Content Security|Trusted/.test(message.text()) && faults.push(message.text()),
  );
  page.on("request", (request) => {
    const url = request.url();
    if (new URL(url).origin !== new URL(link).origin || url.includes("token"))
      faults.push(`asked for ${url}`);
  });
  let seen;
  try {
    await page.goto(link);
    seen = await scenarios[name](page, ...rest);
  } catch (error) {
    faults.push(String(error), await page.locator("body").innerText());
  }
  console.log(JSON.stringify({ seen, faults }));
  await page.close();
}
await browser.close();
