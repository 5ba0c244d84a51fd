import { batch, computed, signal } from "@preact/signals";
import { Client, SteerwayError } from "steerway";
import { parseExactly } from "./json";

const tokenKey = "steerway.token";

export const token = signal(localStorage.getItem(tokenKey) ?? "");
/** Why the server refused the token, once it has. */
export const tokenRefusal = signal("");

export function setToken(value: string) {
  localStorage.setItem(tokenKey, value.trim());
  batch(() => {
    tokenRefusal.value = "";
    token.value = value.trim();
  });
}

/** The client for the present token. It repeats no request, so that a person hears of a failure at once. */
export const client = computed(() => {
  const used = token.value;
  return new Client({
    // The server may be mounted under a prefix.
    url: new URL(".", location.origin + location.pathname).href,
    token: used,
    retryFor: 0,
    parse: parseExactly,
    async fetch(url, init) {
      const response = await fetch(url, { ...init, cache: "no-store" });
      if (response.status !== 401) return response;
      const problem = await response.clone().json().catch(() => ({}));
      if (used === token.peek()) tokenRefusal.value = problem.detail ?? "status 401";
      return response;
    },
  });
});

export const hasCode = (error: unknown, code: string) => error instanceof SteerwayError && error.code === code;

/** Whether the request certainly changed nothing, and would fail again. */
export const isRefusal = (error: unknown) => hasCode(error, "invalid") || (error instanceof SteerwayError && (error.status ?? 500) < 500);

export function explain(error: unknown): string {
  return error instanceof SteerwayError && error.code !== "unavailable" ? error.message : "the server could not be reached";
}

/** Makes an id. crypto.randomUUID is missing where the page is served over plain HTTP. */
export function newID(bytes = 12): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(bytes)), (b) => b.toString(16).padStart(2, "0")).join("");
}
