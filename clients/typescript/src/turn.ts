import type { Lease, ReplyOf } from "./lease.js";
import { Step } from "./step.js";
import type { Entry } from "./types.js";

/**
 * The sole right to run one turn. Iterate over its steps, and return once there are no more: the turn
 * has ended, waits for a person or a retry, or has passed to another worker.
 */
export class Turn implements AsyncIterable<Step> {
  readonly session: string;
  readonly agent: string;
  readonly number: number;
  readonly metadata: Record<string, string>;
  /** Those of the server's agent, followed by the session's, for the system prompt. Any step can change them. */
  instructions?: string;
  readonly workspace?: string;

  /** @internal The abort signal of the framework that runs the turn. */
  frameworkSignal?: AbortSignal;
  /** @internal The turn's answer, and its last reply alone, once it has ended. */
  ending?: { text?: string; last?: string };
  readonly #lease: Lease;
  #history: readonly Entry[] = [];
  #seq?: number;

  /** @internal */
  constructor(lease: Lease) {
    const { work } = lease;
    this.#lease = lease;
    this.session = work.session;
    this.agent = work.agent;
    this.number = work.turn;
    this.metadata = work.metadata;
    this.instructions = work.instructions;
    this.workspace = work.workspace;
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Step, void> {
    const lease = this.#lease;
    for (;;) {
      const next = await lease.post<ReplyOf<"/v1/leases/{lease}/next">>(["next"], { after: this.#seq }, lease.closing);
      if (!next) {
        this.ending = await lease.ending();
        return;
      }
      if (!next.step) {
        this.ending = next;
        return lease.end();
      }
      if (next.instructions !== undefined) this.instructions = next.instructions || undefined;
      this.#history = [...(next.reset ? [] : this.#history), ...(next.history ?? [])];
      this.#seq = next.seq;
      yield new Step(lease, next.step, this.#history, next.reply ? (next.reply.calls ?? []) : undefined);
    }
  }
}
