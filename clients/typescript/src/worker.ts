import { hasCode, SteerwayError } from "./errors.js";
import { type Http, longPoll } from "./http.js";
import { type BodyOf, Lease, type Work } from "./lease.js";
import type { Session } from "./session.js";
import { following, sleep } from "./signals.js";
import { Turn } from "./turn.js";
import type { Message, Question, Receipt, TurnInfo } from "./types.js";

/** Runs a turn until it has no more steps. It is called again for the same turn after an answer, a retry or a crash. */
export type Loop<T = unknown> = (turn: Turn) => T | PromiseLike<T>;

export interface ServeOptions {
  /** Default: `["external"]`. */
  agents?: string[];
  /** How many turns run at once. Default: 8. */
  concurrency?: number;
  /** Shuts down: model requests are dropped, running calls finish, and the turns are given back. */
  signal?: AbortSignal;
  /** Hears of a loop that threw, and of a server that is down. Default: `console.error`. */
  onError?: (error: unknown) => void;
}

export interface RunOptions {
  message?: string | Message;
  /** The agent of the session, if it is new. Default: `external`. */
  agent?: string;
  /** Gives the turn back, as for `serve`, and rejects. To stop the turn itself, use `interrupt`. */
  signal?: AbortSignal;
}

/** The message's turn, or else the latest. `outcome` is null if it is still open, or if the message is in no turn yet. */
export interface Run<T> extends TurnInfo {
  /** What a person must resolve before the session goes on. */
  questions: Question[];
  receipt?: Receipt;
  /** What the loop last returned for this turn, if it ran here. */
  result?: T;
}

const noTurn: TurnInfo = { turn: 0, outcome: null, text: "", last: "", calls: [], usage: { input: 0, output: 0, cached: 0 } };

export async function serveTurns(http: Http, loop: Loop, options: ServeOptions): Promise<void> {
  const { agents = ["external"], concurrency = 8, onError = console.error } = options;
  if (!(concurrency >= 1)) throw new SteerwayError("invalid", `concurrency is ${concurrency}; give 1 or more`);
  const serving = following(options.signal);
  const { signal } = serving;
  const turns = new Set<Promise<unknown>>();
  try {
    while (!signal.aborted) {
      const work = await take(http, { agents, wait: longPoll }, signal).catch(async (error) => {
        if (signal.aborted) return;
        if (!hasCode(error, "unavailable") && !hasCode(error, "too_many_streams")) throw error;
        onError(error);
        await sleep(1000, signal);
      });
      if (!work) continue;
      const turn: Promise<unknown> = runTurn(new Lease(http, work, signal), loop)
        .catch(onError)
        .finally(() => turns.delete(turn));
      turns.add(turn);
      if (turns.size >= concurrency) await Promise.race(turns);
    }
  } finally {
    serving.abort();
    await Promise.all(turns);
  }
}

export async function runSession<T>(http: Http, session: Session, loop: Loop<T>, options: RunOptions): Promise<Run<T>> {
  const { message, agent = "external", signal } = options;
  await session.info().catch((error) => {
    if (message === undefined || !hasCode(error, "not_found")) throw error;
    return session.configure({ agent });
  });
  const lease = async (wait: number) => {
    const work = await take(http, { session: session.id, wait }, signal);
    return work && new Lease(http, work, signal);
  };
  // Taking comes first, so that nothing is sent to a session whose agent the server runs itself.
  let held = await lease(0);
  let receipt: Receipt | undefined;
  try {
    if (message !== undefined) receipt = await session.send(message);
  } catch (error) {
    await held?.release();
    throw error;
  }
  if (receipt) held ??= await lease(0);

  for (let ran: { turn: number; result: T } | undefined; ; held = await lease(1)) {
    if (held) ran = { turn: held.work.turn, result: await runTurn(held, loop) };
    signal?.throwIfAborted();
    const { status, turn, questions, inbox } = await session.info();
    receipt &&= await session.receipt(receipt.id);
    const settled = receipt && receipt.state !== "pending" && receipt.state !== "delivered";
    const debouncing = status === "idle" && inbox.some((m) => m.id === receipt?.id && m.waiting_on === "time" && !m.deliver_at);
    if (settled || (status !== "running" && status !== "stopping" && !debouncing)) {
      const number = receipt ? receipt.turn : turn;
      return { ...(number ? await session.turn(number) : noTurn), questions, receipt, result: ran?.turn === number ? ran?.result : undefined };
    }
  }
}

function take(http: Http, body: BodyOf<"/v1/work">, signal?: AbortSignal): Promise<Work | undefined> {
  return http.json({ method: "POST", path: ["work"], body, signal });
}

/** Leaves no lease behind, whatever the loop does. */
async function runTurn<T>(lease: Lease, loop: Loop<T>): Promise<T> {
  const turn = new Turn(lease);
  try {
    const result = await loop(turn);
    if (lease.failure) throw lease.failure;
    if (!lease.closing.aborted) {
      turn.checkFramework?.();
      throw new Error(`the loop returned while turn ${turn.number} of "${turn.session}" was still open; it must take every step or end the turn, and read a stream to its end`);
    }
    return result;
  } catch (error) {
    await lease.fail(error);
    throw error;
  } finally {
    await Promise.all(lease.running.values());
    await lease.release();
  }
}
