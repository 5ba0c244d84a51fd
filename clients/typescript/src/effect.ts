import { type CallResult, pending, runCall, type Tool } from "./call.js";
import type { Lease, ReplyOf } from "./lease.js";
import type { ToolCall } from "./types.js";

/** A call that no model asked for. Its `id` is its name, which must be the same whenever the loop comes to it. */
export type EffectCall = Omit<ToolCall, "malformed" | "detachable">;

/** The effects that a loop has run under one lease. */
export class Effects {
  readonly #lease: Lease;
  readonly #names = new Set<string>();
  /** By the server's id. The server lets a running call start again, so that a lost reply can be asked for twice. */
  readonly #runs = new Map<string, Promise<CallResult>>();

  constructor(lease: Lease) {
    this.#lease = lease;
  }

  has(name: string): boolean {
    return this.#names.has(name);
  }

  /** Calls `onOpen` if the effect has no result yet, in which case its step goes without a model request. */
  async run(call: EffectCall, tool: Tool, onOpen: () => void): Promise<CallResult> {
    const lease = this.#lease;
    const proposed = lease.closing.aborted ? undefined : await lease.require<ReplyOf<"/v1/leases/{lease}/effects">>("POST", ["effects"], call);
    if (!proposed) return pending;
    this.#names.add(call.id);
    if (proposed.is_open) onOpen();
    // The first proposal's input is the one that a person may have approved.
    const run = this.#runs.get(proposed.id) ?? runCall(lease, proposed.step, { ...call, id: proposed.id, input: proposed.input }, tool, {});
    this.#runs.set(proposed.id, run);
    const result = await run;
    // The loop may return at once, and must not then be taken to have left an open turn.
    if (result.status === "pending") await lease.goesOn();
    return result;
  }
}
