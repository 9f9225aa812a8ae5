// A user with the official client and a browser: user.ts initialize|discover URL REPLICA CHROMIUM
// The client's requests for URL go to REPLICA, while the browser's go to URL itself.
// It prints the result of get_a, and the heading that another user saw on the same link.

import { once } from "node:events";
import { createServer } from "node:http";
import { Client, StreamableHTTPClientTransport, UnauthorizedError } from "@modelcontextprotocol/client";
import { chromium } from "playwright-core";

const [opening, address, replica, executablePath] = process.argv.slice(2);
const url = new URL(address);

const browser = await chromium.launch({
  executablePath,
  // The authorization server's pages name a font host, and nothing may leave this machine.
  args: ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-quic"],
});
const landing = createServer((_, response) => response.end("<h1>Back</h1>")).listen(0, "127.0.0.1");
await once(landing, "listening");
const redirectUrl = `http://127.0.0.1:${landing.address().port}/back`;

/** Fills in and submits each page as `name`, until one has no form. */
async function browse(name, context, start) {
  const page = await context.newPage();
  await page.goto(String(start));
  while (await page.locator("form").count()) {
    for (const [field, value] of Object.entries({ login: name, password: "x", token: "marked-own" })) {
      const input = page.locator(`input[name=${field}]`);
      if (await input.count()) await input.fill(value);
    }
    if (process.env.SCREENSHOT && (await page.locator("input[name=token]").count())) {
      await page.screenshot({ path: process.env.SCREENSHOT });
    }
    await Promise.all([page.waitForEvent("load"), page.locator("form button").first().click()]);
  }
  return { url: new URL(page.url()), heading: await page.locator("h1").innerText() };
}

const ana = await browser.newContext();
const saved = {};
const authProvider = {
  redirectUrl,
  clientMetadata: { redirect_uris: [redirectUrl], token_endpoint_auth_method: "none" },
  clientInformation: () => saved.client,
  saveClientInformation: (client) => void (saved.client = client),
  tokens: () => saved.tokens,
  saveTokens: (tokens) => void (saved.tokens = tokens),
  codeVerifier: () => saved.verifier,
  saveCodeVerifier: (verifier) => void (saved.verifier = verifier),
  discoveryState: () => saved.discovery,
  saveDiscoveryState: (discovery) => void (saved.discovery = discovery),
  redirectToAuthorization: async (login) => void (saved.back = await browse("ana", ana, login)),
};
const viaReplica = (target, init) => fetch(String(target).replace(url.origin, replica), init);
const connection = () => new StreamableHTTPClientTransport(url, { authProvider, fetch: viaReplica });

const seen = {};
async function giveCredential(link) {
  seen.stranger = (await browse("ben", await browser.newContext(), link)).heading;
  seen.owner = (await browse("ana", ana, link)).heading;
}

function newClient() {
  const client = new Client(
    { name: "toolgate-tests", version: "1" },
    {
      capabilities: { elicitation: { url: {} } },
      versionNegotiation: { mode: opening === "discover" ? "auto" : "legacy" },
    },
  );
  client.setRequestHandler("elicitation/create", async ({ params }) => {
    await giveCredential(params.url);
    return { action: "accept" };
  });
  return client;
}

const first = connection();
await newClient()
  .connect(first)
  .catch((error) => {
    if (!(error instanceof UnauthorizedError) && !saved.back) throw error;
  });
await first.finishAuth(saved.back.url.searchParams);

const client = newClient();
await client.connect(connection());
const call = () => client.callTool({ name: "get_a", arguments: {} }, { timeout: 120_000 });
const result = await call().catch(async (error) => {
  if (error.code !== -32042) throw error;
  await giveCredential(error.data.elicitations[0].url);
  return call();
});
const revision = client.getNegotiatedProtocolVersion();
console.log(JSON.stringify({ ...seen, revision, result, token: saved.tokens.access_token }));
await Promise.all([client.close(), browser.close()]);
landing.close();
