import { messageOf, problemIn, SteerwayError } from "./errors.js";
import { following, sleep } from "./signals.js";

export interface ClientOptions {
  /** The server's address. Default: `http://127.0.0.1:7420`. */
  url?: string;
  token: string;
  /** For how many milliseconds a request that is safe to repeat is tried again. Default: 30,000. */
  retryFor?: number;
  /** Replaces the global one, for a proxy or for tracing. */
  fetch?: typeof fetch;
  /** Replaces `JSON.parse` for what the server sends, as to keep the digits of a long integer in a call's input. */
  parse?: (json: string) => unknown;
}

export interface Request {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  /** The first segment of the path. Default: `v1`. */
  root?: string;
  /** The segments after that. */
  path: (string | number)[];
  query?: Record<string, string | number | boolean | undefined>;
  body?: object;
  signal?: AbortSignal;
  /** Marks a change whose repeat could undo someone else's, or be refused although the first succeeded. */
  once?: boolean;
  /** That under which the change can be repeated. */
  id?: string;
  retryFor?: number;
  /** For how many milliseconds the server may send nothing before the connection counts as lost. */
  silence?: number;
}

/** The server is never quiet for over 30 s, but gives a body 60 s to arrive. */
const defaultSilence = 90_000;
/** The longest wait to ask of the server, in seconds: under the idle limit of common proxies. */
export const longPoll = 25;

/** A failure that another try may not meet. */
export class Outage extends Error {}

export function backOff(failures: number, signal?: AbortSignal): Promise<void> {
  return sleep(Math.min(50 * 2 ** failures, 2000) * (0.5 + Math.random() / 2), signal);
}

export class Http {
  readonly #url: string;
  readonly #token: string;
  readonly #retryFor: number;
  readonly #fetch: typeof fetch;
  readonly #parse: (json: string) => unknown;

  constructor(options: ClientOptions) {
    this.#url = baseOf(options.url ?? "http://127.0.0.1:7420");
    this.#token = options.token?.trim();
    if (!/^[ -~]+$/.test(this.#token ?? "")) {
      throw new SteerwayError("invalid", "the token is missing, or is not one line of ASCII; give the server's own or one made from it");
    }
    this.#retryFor = options.retryFor ?? 30_000;
    this.#fetch = options.fetch ?? ((url, init) => fetch(url, init));
    this.#parse = options.parse ?? JSON.parse;
  }

  /** Returns undefined for 204. */
  async json<T>(request: Request): Promise<T> {
    return (await this.jsonAndHeaders<T>(request)).value;
  }

  async jsonAndHeaders<T>(request: Request): Promise<{ value: T; headers: Headers }> {
    const { response, body } = await this.whole(request);
    const value = response.status === 204 ? (undefined as T) : this.parse<T>(await body.text());
    return { value, headers: response.headers };
  }

  whole(request: Request): Promise<{ response: Response; body: Blob }> {
    return this.retry(request, async () => {
      const { response, chunks } = await this.open(request);
      return { response, body: await gather(chunks) };
    });
  }

  async retry<T>(request: Request, attempt: () => Promise<T>): Promise<T> {
    let giveUp: number | undefined;
    for (let failures = 0; ; failures++) {
      try {
        return await attempt();
      } catch (error) {
        if (!(error instanceof Outage)) throw error;
        giveUp ??= performance.now() + (request.retryFor ?? this.#retryFor);
        if (request.once || performance.now() >= giveUp) throw this.#unavailable(request, error);
      }
      await backOff(failures, request.signal);
    }
  }

  /** Makes one try. The caller must iterate over the chunks of its body. */
  async open(request: Request): Promise<{ response: Response; chunks: AsyncIterable<Uint8Array<ArrayBuffer>> }> {
    const url = this.#urlOf(request);
    const body = request.body && JSON.stringify(request.body, wellFormed);
    const { silence = defaultSilence } = request;
    const connection = following(request.signal);
    // Only the time spent waiting for the server counts as silence, not that which the caller takes.
    const receive = async <T>(read: () => Promise<T>): Promise<T> => {
      const timer = setTimeout(() => connection.abort(new Error(`it sent nothing for ${silence / 1000} s`)), silence);
      try {
        return await read();
      } catch (error) {
        connection.abort();
        request.signal?.throwIfAborted();
        throw new Outage(messageOf((error as Error).cause ?? error), { cause: error });
      } finally {
        clearTimeout(timer);
      }
    };
    const response = await receive(() =>
      this.#fetch.call(undefined, url, {
        method: request.method,
        headers: { Authorization: `Bearer ${this.#token}`, ...(body && { "Content-Type": "application/json" }) },
        body,
        signal: connection.signal,
        // Following one can turn a send into a GET.
        redirect: "manual",
      }),
    );
    async function* chunks(): AsyncGenerator<Uint8Array<ArrayBuffer>> {
      const reader = response.body?.getReader();
      try {
        while (reader) {
          const { done, value } = await receive(() => reader.read());
          if (done) return;
          yield value;
        }
      } finally {
        connection.abort();
      }
    }
    if (response.ok) return { response, chunks: chunks() };

    const problem = problemIn(await (await gather(chunks())).text());
    if ([502, 503, 504].includes(response.status)) throw new Outage(problem?.message ?? `HTTP ${response.status}`);
    throw problem ?? this.foreign(response.type === "opaqueredirect" ? "a redirect" : `HTTP ${response.status}`);
  }

  parse<T>(text: string): T {
    try {
      return this.#parse(text) as T;
    } catch {
      throw this.foreign("it is not JSON");
    }
  }

  foreign(what: string): SteerwayError {
    return new SteerwayError("foreign", `the reply from ${this.#url} is not Steerway's (${what}); check the address`);
  }

  #urlOf({ root = "v1", path, query = {} }: Request): string {
    for (const segment of path) {
      // Any of these would make the path name something else.
      if (["", ".", ".."].includes(String(segment ?? ""))) {
        throw new SteerwayError("invalid", `${JSON.stringify(segment)} is not a valid id: use 1 to 128 letters, digits and "._:@-", other than "." and ".."`);
      }
    }
    const url = new URL(`${this.#url}/${root}/${path.map((segment) => encodeURIComponent(String(segment).toWellFormed())).join("/")}`);
    for (const [name, value] of Object.entries(query)) {
      if (value !== undefined) url.searchParams.set(name, String(value));
    }
    return url.href;
  }

  #unavailable({ method, path, id }: Request, outage: Outage): SteerwayError {
    let advice = "Check that it runs at that address and, from a page, that its --cors-origin names this one.";
    if (method !== "GET" && path[0] === "sessions") {
      advice += ` The change may have been stored: ${id ? `repeat it under the id "${id}"` : "read the session to see"}.`;
    }
    return new SteerwayError("unavailable", `the server at ${this.#url} is unavailable (${outage.message}). ${advice}`, { id, cause: outage.cause });
  }
}

function baseOf(given: string): string {
  const address = given.trim().includes("://") ? given.trim() : `http://${given.trim()}`;
  const url = URL.canParse(address) ? new URL(address) : undefined;
  if (!url || !["http:", "https:"].includes(url.protocol) || given.trim().startsWith("/")) {
    throw new SteerwayError("invalid", `"${given}" is not a server's address; give one like http://127.0.0.1:7420`);
  }
  if (url.username || url.password || url.search || url.hash) {
    throw new SteerwayError("invalid", `the address of ${url.host} has a user, a query or a fragment; leave that out, and give the token by itself`);
  }
  return url.href.replace(/\/+$/, "");
}

async function gather(chunks: AsyncIterable<Uint8Array<ArrayBuffer>>): Promise<Blob> {
  const all = [];
  for await (const chunk of chunks) all.push(chunk);
  return new Blob(all);
}

/** A text that was cut with `slice` can end in half a character, which UTF-8 cannot hold. */
function wellFormed(_key: string, value: unknown): unknown {
  return typeof value === "string" ? value.toWellFormed() : value;
}
