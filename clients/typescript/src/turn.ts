import type { CallResult, Tool } from "./call.js";
import { type EffectCall, Effects } from "./effect.js";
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

  /** @internal Throws the reason why the framework that runs the turn left it open, if its adapter knows one. */
  checkFramework?: () => void;
  /** @internal The turn's answer, and its last reply alone, once it has ended. */
  ending?: { text?: string; last?: string };
  readonly #lease: Lease;
  readonly #effects: Effects;
  #history: readonly Entry[] = [];
  #seq?: number;
  #step?: Step;
  #state: unknown;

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
    this.#state = work.state;
    this.#effects = new Effects(lease);
  }

  /** What was last saved with the turn, by this worker or an earlier one. */
  get state(): unknown {
    return this.#state;
  }

  /**
   * Keeps at most 64 KiB of JSON with the turn, and resolves once that is on disk. The model never sees it.
   * Save before anything that can park the turn: once it is parked or over, nothing is saved.
   */
  async saveState(state: unknown): Promise<void> {
    if (await this.#lease.require("PUT", ["state"], { state })) this.#state = state;
  }

  /**
   * Completes the turn without asking the model again. `output`, at most 1 MiB of JSON, becomes the turn's, and a
   * string also its text. Resolves with true if the loop can return. With false the model has something to read first,
   * such as a late steer: take the next step. The output then stays, unless a later `end` replaces it.
   */
  async end(output?: unknown): Promise<boolean> {
    // A shutdown may have dropped the request that the output was to come from.
    return this.#lease.closing.aborted || this.endEvenInShutdown(output);
  }

  /** @internal Is `end` for an output whose reply is known to be in the log. The next worker would complete the turn without it. */
  async endEvenInShutdown(output: unknown): Promise<boolean> {
    const lease = this.#lease;
    const ending = await lease.require<ReplyOf<"/v1/leases/{lease}/end">>("POST", ["end"], { output });
    this.#step?.skipRequest();
    if (ending?.outcome || ending?.parked) {
      this.ending = ending;
      lease.end();
    }
    return lease.over.aborted;
  }

  /**
   * Runs a call that no model asked for, through the gate and its approval. One that has run under its `id` in this
   * turn is not run again, and gives its first result. Call it within a step whose own calls have finished; a step with
   * no reply yet goes without one. After `skipped`, take the next step, in which the model reads the steer. After
   * `pending` the turn is parked: return, and come back to this effect when the loop is called again.
   */
  runEffect(call: EffectCall, tool: Tool): Promise<CallResult> {
    return this.#effects.run(call, tool, () => this.#step?.skipRequest());
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Step, void> {
    const lease = this.#lease;
    // Each iteration has its own, since a loop may leave a step untouched and get it again from a new one.
    let given: Step | undefined;
    for (;;) {
      const next = await lease.post<ReplyOf<"/v1/leases/{lease}/next">>(["next"], { after: this.#seq }, lease.closing);
      if (!next) {
        this.ending ??= await lease.ending();
        return;
      }
      if (!next.step) {
        this.ending = next;
        return lease.end();
      }
      if (next.step === given?.number && !given.advanced) throw new Error("the loop skipped a step: call step.request and then step.run for each one");
      if (next.instructions !== undefined) this.instructions = next.instructions || undefined;
      this.#history = [...(next.reset ? [] : this.#history), ...(next.history ?? [])];
      this.#seq = next.seq;
      this.#step = new Step(lease, next.step, this.#history, next.reply ? (next.reply.calls ?? []) : undefined);
      this.#effects.open = next.effects ?? [];
      given = this.#step;
      yield given;
      this.#effects.checkNoneForgotten();
    }
  }
}
