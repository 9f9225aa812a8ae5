// A handler's `signal`.

import { ask } from "native";

const listeners = new Set();
let isWatched = false;
/** Whether the script's own code has seen the abort. */
let isHeeded = false;

/** Why the run is being stopped, once the script has learnt of it. */
export let abortReason;

/** Whether an abort would run some code, so that there is something to wait for. */
export const awaitsAbort = () => !abortReason && (listeners.size > 0 || Boolean(signal.onabort));

/** Looks whether the run is being stopped, and tells the listeners the first time. */
export function noticeAbort() {
  const reason = isWatched && !abortReason && ask("signal");
  if (!reason) return;
  isHeeded = awaitsAbort();
  abortReason = new DOMException(...JSON.parse(reason));
  const event = { type: "abort", target: signal, currentTarget: signal };
  if (signal.onabort) tell(signal.onabort, event);
  for (const listener of listeners) tell(listener, event);
}

/** The grace is for cleaning up. A script that has not seen the abort would just carry on. */
export function refuseUnlessHeeded() {
  noticeAbort();
  if (abortReason && !isHeeded) throw abortReason;
}

function tell(listener, event) {
  try {
    if (typeof listener === "function") listener.call(signal, event);
    else listener.handleEvent(event);
  } catch (error) {
    console.error(error);
  }
}

class AbortSignal {
  onabort = null;

  get reason() {
    noticeAbort();
    isHeeded = abortReason !== undefined;
    return abortReason;
  }

  get aborted() {
    return this.reason !== undefined;
  }

  throwIfAborted() {
    if (this.aborted) throw abortReason;
  }

  addEventListener(type, listener) {
    if (type === "abort" && listener && !abortReason) listeners.add(listener);
  }

  removeEventListener(type, listener) {
    if (type === "abort") listeners.delete(listener);
  }
}

const signal = new AbortSignal();

/** From here on, the script gets time to clean up when it is stopped. */
export function watchSignal() {
  isWatched = true;
  noticeAbort();
  return signal;
}
