import { computed } from "@preact/signals";
import { Client, SteerwayError } from "steerway";
import { parseExactly } from "./json";
import { token, tokenRefusal } from "./token";

/** Makes a client for the present token. It repeats no request, so that a person hears of a failure at once. */
export function newClient(signal?: AbortSignal): Client {
  const used = token.value;
  return new Client({
    // The server may be mounted under a prefix.
    url: new URL(".", location.origin + location.pathname).href,
    token: used,
    retryFor: 0,
    parse: parseExactly,
    async fetch(url, init) {
      const response = await fetch(url, { ...init, signal: signal ?? init?.signal, cache: "no-store" });
      if (response.status !== 401 && response.status !== 413) return response;
      const problem = await response.clone().json().catch(() => ({}));
      if (response.status === 401 && used === token.peek()) tokenRefusal.value = problem.detail ?? "status 401";
      if (response.status === 401 || problem.code) return response;
      // A proxy refuses a large body with a page of its own, which would pass for an outage and be tried for ever.
      return Response.json({ status: 413, code: "too_large", detail: "it is too large for a proxy on the way to the server" }, { status: 413 });
    },
  });
}

export const client = computed(() => newClient());

export const hasCode = (error: unknown, code: string) => error instanceof SteerwayError && error.code === code;

/** Whether the request certainly changed nothing, and would fail again. */
export const isRefusal = (error: unknown) => hasCode(error, "invalid") || (error instanceof SteerwayError && (error.status ?? 500) < 500);

export const unreachable = "the server could not be reached";

export function explain(error: unknown): string {
  return error instanceof SteerwayError && error.code !== "unavailable" ? error.message : unreachable;
}

/** Says that a request to do `what` failed. One that got no reply may still have been carried out. */
export function failure(what: string, error: unknown): string {
  return isRefusal(error) ? `Could not ${what}: ${explain(error)}` : `The request to ${what} may not have arrived: ${explain(error)}.`;
}

export const delay = (milliseconds: number) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Makes an id. crypto.randomUUID is missing where the page is served over plain HTTP. */
export function newID(bytes = 12): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(bytes)), (b) => b.toString(16).padStart(2, "0")).join("");
}
