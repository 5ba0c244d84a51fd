import { client, hasCode } from "./client";
import { grant } from "./grant";

const retryGap = 2000;

/**
 * Calls `changed` whenever a session may have changed, until `signal` is aborted. A browser has only six connections to a
 * host, so one tab follows the stream of changes and tells the others. Over plain HTTP there are no locks, and each
 * visible tab follows it.
 */
export function watchFleet(changed: () => void, signal: AbortSignal) {
  const name = `steerway.changes ${location.pathname} ${grant.peek()?.prefix ?? ""}`;
  const tabs = new BroadcastChannel(name);
  tabs.onmessage = changed;
  signal.addEventListener("abort", () => tabs.close());
  const announce = () => {
    if (signal.aborted) return;
    tabs.postMessage(null);
    changed();
  };
  if (isSecureContext) {
    // The request is rejected if it is aborted while another tab has the lock.
    navigator.locks.request(name, { signal }, () => follow(announce, signal)).catch(() => {});
    return;
  }
  let connection: AbortController | undefined;
  const followWhileVisible = () => {
    connection?.abort();
    connection = new AbortController();
    if (!document.hidden) void follow(changed, AbortSignal.any([signal, connection.signal]));
  };
  document.addEventListener("visibilitychange", followWhileVisible, { signal });
  followWhileVisible();
}

/** The client mends a broken connection. This loop also waits for a first one, and for room among the streams. */
async function follow(changed: () => void, signal: AbortSignal) {
  while (!signal.aborted) {
    try {
      for await (const { type } of client.peek().changes({ signal, onConnection: changed })) if (type !== "checkpoint") changed();
    } catch (error) {
      if (hasCode(error, "unauthorized")) return;
    }
    if (!signal.aborted) await new Promise((resolve) => setTimeout(resolve, retryGap));
  }
}
