// Requests to the process that serves this page.

/** @import { Requests } from "./types.js" */

const TOKEN = "token";

export class Refusal extends Error {
  /** @param {string} message @param {number} status */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/**
 * @template {keyof Requests} Name
 * @param {Name} name
 * @param {Requests[Name][0]} request
 * @returns {Promise<Requests[Name][1]>}
 */
export async function ask(name, request, token = localStorage.getItem(TOKEN) ?? "") {
  const response = await fetch(`/api/${name}`, {
    method: "POST",
    headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
    body: JSON.stringify(request),
  }).catch(() => {
    throw new Refusal(
      "toolgate does not answer. Start it again, and open the link that it prints.",
      0,
    );
  });
  if (!response.ok) throw new Refusal(await response.text(), response.status);
  return response.json();
}

/** Moves the link's token out of the address bar. A cookie would go to every port of this host. */
export async function signIn() {
  const offered = /^#token=([\w-]+)$/.exec(location.hash)?.[1];
  if (!offered) return;
  history.replaceState(null, "", "#/");
  // If it is refused, the first request of the page says so.
  const session = await ask("session", {}, offered).catch(() => null);
  if (session) localStorage.setItem(TOKEN, session.token);
}

/**
 * Runs `work` one at a time. Calls that come meanwhile lead to one more run, and all wait for it.
 * @param {(isStale: () => boolean) => Promise<void>} work
 */
export function coalesced(work) {
  /** @type {Promise<void> | null} */
  let running = null;
  let wanted = false;
  const drain = async () => {
    while (wanted) {
      wanted = false;
      await work(() => wanted);
    }
  };
  return () => {
    wanted = true;
    running ??= drain().finally(() => (running = null));
    return running;
  };
}
