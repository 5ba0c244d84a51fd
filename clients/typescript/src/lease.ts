import { hasCode, messageOf } from "./errors.js";
import { type Http, longPoll, type Request } from "./http.js";
import type { paths } from "./openapi.js";
import { following, onAbort } from "./signals.js";

type Json<T> = T extends { content: { "application/json": infer Body } } ? Body : never;
export type BodyOf<Path extends keyof paths> = paths[Path]["post"] extends { requestBody?: infer Body } ? Json<Body> : never;
export type ReplyOf<Path extends keyof paths> = paths[Path]["post"] extends { responses: { 200: infer Reply } } ? Json<Reply> : never;

export type Work = ReplyOf<"/v1/work">;
type Heartbeat = ReplyOf<"/v1/leases/{lease}/heartbeat">;

/** The right to run one turn. It keeps itself alive, and hears what its holder must act on. */
export class Lease {
  readonly work: Work;
  /** Why the server could not be worked with, if that is what ended the lease. */
  failure: unknown;
  /** The calls that run in this process, by id. */
  readonly running = new Map<string, Promise<unknown>>();

  readonly #http: Http;
  readonly #over = new AbortController();
  readonly #closing: AbortController;
  readonly #watchers = new Set<(latest: Heartbeat) => void>();
  #latest?: Heartbeat;
  #turnEnded = false;

  constructor(http: Http, work: Work, shutdown?: AbortSignal) {
    this.#http = http;
    this.work = work;
    this.#closing = following(shutdown, this.over);
    void this.#beat();
  }

  /** Aborted once the turn has ended, has been parked or has passed on. */
  get over(): AbortSignal {
    return this.#over.signal;
  }

  /** Aborted once nothing new may begin: the worker is shutting down, the turn has failed, or the lease is over. */
  get closing(): AbortSignal {
    return this.#closing.signal;
  }

  end(): void {
    this.#over.abort();
  }

  /** Fails the turn, unless it is already closing. */
  async fail(cause: unknown, details?: BodyOf<"/v1/leases/{lease}/fail">): Promise<void> {
    // A refusal would only hide the cause, which the caller throws on.
    await this.post(["fail"], { reason: messageOf(cause), ...details }, this.closing).catch(() => {});
    this.#closing.abort();
  }

  /** Lets the lease run out, as in a crash. The server then says what is known of each call, and bounds the repeats. */
  abandon(failure: unknown): void {
    this.failure ??= failure;
    this.end();
  }

  /** Tells `watcher` the latest signal and each new one, until `signal` is aborted. */
  watch(signal: AbortSignal, watcher: (latest: Heartbeat) => void): void {
    this.#watchers.add(watcher);
    onAbort(signal, () => this.#watchers.delete(watcher));
    if (this.#latest) watcher(this.#latest);
  }

  /**
   * Returns undefined if the lease is over, or the step was settled without this request. It is tried
   * for as long as the lease lasts, since `next` and `start` can wait for longer than any timeout.
   */
  async post<T = unknown>(path: (string | number)[], body: object = {}, signal = this.over): Promise<T | undefined> {
    try {
      return await this.#request<T>("POST", path, body, signal);
    } catch (error) {
      if (!hasCode(error, "step_mismatch")) throw error;
      return undefined;
    }
  }

  /** Is `post` for a request that the server never settles by itself. If it comes out of order in a turn that goes on, the refusal is thrown. */
  async require<T = unknown>(method: Request["method"], path: Request["path"], body: object): Promise<T | undefined> {
    try {
      return await this.#request<T>(method, path, body, this.over);
    } catch (error) {
      if (!hasCode(error, "step_mismatch") || (await this.goesOn())) throw error;
      return undefined;
    }
  }

  /** Asks the server whether the turn is still this lease's to run and is not being stopped, since the heartbeat may not have heard yet. */
  async goesOn(): Promise<boolean> {
    const latest = await this.post<Heartbeat>(["heartbeat"]);
    this.#turnEnded ||= Boolean(latest?.outcome);
    if (latest?.outcome || latest?.parked) this.end();
    return !this.over.aborted && latest?.signal !== "stop";
  }

  /** The turn's answer, if it was a heartbeat that first heard of the turn's end. The server still answers `next` then. */
  async ending(): Promise<ReplyOf<"/v1/leases/{lease}/next"> | undefined> {
    if (!this.#turnEnded) return undefined;
    const request: Request = { method: "POST", path: ["leases", this.work.lease, "next"], body: {}, retryFor: 2000 };
    // The turn is over either way, and the log has its answer.
    return this.#http.json<ReplyOf<"/v1/leases/{lease}/next">>(request).catch(() => undefined);
  }

  /** Gives the turn back, unless the lease is over. */
  async release(): Promise<void> {
    if (this.over.aborted) return;
    this.end();
    // If this fails, the lease runs out.
    await this.#http.json({ method: "DELETE", path: ["leases", this.work.lease], once: true }).catch(() => {});
  }

  async #request<T>(method: Request["method"], path: Request["path"], body: object, signal: AbortSignal): Promise<T | undefined> {
    if (signal.aborted) return undefined;
    try {
      return await this.#http.json<T>({ method, path: ["leases", this.work.lease, ...path], body, signal, retryFor: Infinity });
    } catch (error) {
      if (hasCode(error, "lease_lost")) this.end();
      else if (!signal.aborted) throw error;
      return undefined;
    }
  }

  async #beat(): Promise<void> {
    const path = ["leases", this.work.lease, "heartbeat"];
    const wait = Math.min(this.work.ttl / 3, longPoll);
    // A connection that has gone dead must be replaced before the lease runs out.
    const silence = 1000 * (wait + Math.max(wait, 1));
    try {
      for (;;) {
        const latest = await this.#http.json<Heartbeat>({ method: "POST", path, body: { wait, after: this.#latest?.seq }, signal: this.over, silence });
        this.#turnEnded = Boolean(latest.outcome);
        if (latest.outcome || latest.parked) break;
        this.#latest = latest;
        for (const watcher of this.#watchers) watcher(latest);
      }
    } catch (error) {
      if (!this.over.aborted && !hasCode(error, "lease_lost")) this.abandon(error);
    }
    this.end();
  }
}
