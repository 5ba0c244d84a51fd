import { batch, signal } from "@preact/signals";
import { parseExactly } from "./json";

const tokenKey = "steerway.token";
const patience = 60_000;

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

/** The server's own answer, as opposed to a request that got none. */
export class Refusal extends Error {
  readonly status: number;
  readonly code: string;

  constructor(problem: { status: number; code?: string; detail?: string }) {
    super(problem.detail ?? `the server answered with status ${problem.status}`);
    this.status = problem.status;
    this.code = problem.code ?? "";
  }
}

export const refused = (error: unknown, code: string) => error instanceof Refusal && error.code === code;

export function explain(error: unknown): string {
  return error instanceof Refusal ? error.message : "the server could not be reached";
}

/** Paths are relative, because the server may be mounted under a prefix. */
export const pathOf = (...names: string[]) => `v1/sessions/${names.map(encodeURIComponent).join("/")}`;

export async function open(path: string, init: RequestInit = {}): Promise<Response> {
  const used = token.peek();
  const response = await fetch(path, { ...init, cache: "no-store", headers: { Authorization: `Bearer ${used}` } });
  if (response.ok) return response;
  const isProblem = response.headers.get("Content-Type")?.includes("json");
  const refusal = new Refusal({ ...(isProblem ? await response.json() : {}), status: response.status });
  if (response.status === 401 && used === token.peek()) tokenRefusal.value = refusal.message;
  throw refusal;
}

export async function request<T>(method: string, path: string, body?: object): Promise<T> {
  const response = await open(path, { method, body: body && JSON.stringify(body), signal: AbortSignal.timeout(patience) });
  return parseExactly(await response.text());
}

/** Makes an id. crypto.randomUUID is missing where the page is served over plain HTTP. */
export function newID(bytes = 12): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(bytes)), (b) => b.toString(16).padStart(2, "0")).join("");
}
