import { type CallResult, pending, runCall, type Tool } from "./call.js";
import type { Lease, ReplyOf } from "./lease.js";
import { sleep } from "./signals.js";
import type { ToolCall } from "./types.js";

/** A call that no model asked for. Its `id` is its name, which must be the same whenever the loop comes to it. */
export type EffectCall = Omit<ToolCall, "malformed" | "detachable">;

/** The server does not hold a start while the call waits for a person, so it is repeated after this many milliseconds. */
const startAgainAfter = 500;

/** The effects that a loop has run under one lease. */
export class Effects {
  /** The names of the effects that had no result when the latest step was given. */
  open: readonly string[] = [];
  readonly #lease: Lease;
  readonly #names = new Set<string>();
  /** By the server's id. The server lets a running call start again, so that a lost reply can be asked for twice. */
  readonly #runs = new Map<string, Promise<CallResult>>();

  constructor(lease: Lease) {
    this.#lease = lease;
  }

  /** Throws if the loop has not come back to an open effect, for which the next step and any new effect would wait for ever. */
  checkNoneForgotten(): void {
    const forgotten = this.open.find((name) => !this.#names.has(name));
    if (forgotten && !this.#lease.closing.aborted) throw new Error(`the loop did not come back to the effect "${forgotten}"; call runEffect for it again in this step, before any new effect`);
  }

  /** Calls `onOpen` if the effect has no result yet, in which case its step goes without a model request. */
  async run(call: EffectCall, tool: Tool, onOpen: () => void): Promise<CallResult> {
    const lease = this.#lease;
    this.#names.add(call.id);
    const proposed = lease.closing.aborted ? undefined : await lease.require<ReplyOf<"/v1/leases/{lease}/effects">>("POST", ["effects"], call);
    if (!proposed) return pending;
    if (proposed.is_open) {
      if (!this.open.includes(call.id)) this.checkNoneForgotten();
      onOpen();
    }
    // The first proposal's input is the one that a person may have approved.
    const run = this.#runs.get(proposed.id) ?? this.#runUnlessParked(proposed.step, { ...call, id: proposed.id, input: proposed.input }, tool);
    this.#runs.set(proposed.id, run);
    return run;
  }

  /** A loop returns after `pending`, so the turn must be parked by then. It is not while another call runs, and the effect then waits here. */
  async #runUnlessParked(step: number, call: ToolCall, tool: Tool): Promise<CallResult> {
    const lease = this.#lease;
    for (;;) {
      const result = await runCall(lease, step, call, tool, {});
      if (result.status !== "pending") return result;
      // This ends the lease if the turn is parked. A turn that is being stopped is still open, and the next start has the effect's result.
      await lease.goesOn();
      if (lease.closing.aborted) return result;
      await sleep(startAgainAfter, lease.closing);
    }
  }
}
