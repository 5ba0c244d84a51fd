import { Deltas } from "./deltas.js";
import type { Lease } from "./lease.js";
import type { Effect, ToolCall } from "./types.js";

/** A call as a model's reply has it. Its `effect` is `irreversible` unless given. */
export type ProposedCall = Pick<ToolCall, "tool" | "input" | "effect" | "approval" | "approval_text" | "offers_always" | "shows_answers" | "question_timeout"> & { id?: string };

/** The next piece of the JSON input of the reply's call at `index`, from 0. */
export interface InputPiece {
  index: number;
  tool: string;
  /** Default: `irreversible`. */
  effect?: Effect;
  text?: string;
}

/** The most calls that the server takes in one reply. */
const maxCalls = 128;

/** Shows each call's input to watchers, and remembers the whole calls in case a steer cuts the reply. */
export class StreamedCalls {
  readonly #lease: Lease;
  readonly #step: number;
  readonly #calls: { tool: string; input: Deltas; whole?: ProposedCall }[] = [];
  #closed = false;

  constructor(lease: Lease, step: number) {
    this.#lease = lease;
    this.#step = step;
  }

  write({ index, tool, effect, text = "" }: InputPiece): void {
    if (this.#closed || index >= maxCalls) return;
    if (!this.#calls[index]) {
      this.#calls[index] = { tool, input: new Deltas(this.#lease, this.#step, { index, tool, effect }) };
      this.#calls[index].input.announce();
    }
    this.#calls[index].input.write(text);
  }

  complete(index: number, call: ProposedCall): void {
    if (!this.#calls[index]?.input.text) this.write({ index, tool: call.tool, effect: call.effect, text: JSON.stringify(call.input ?? {}) });
    if (this.#calls[index] && !this.#closed) this.#calls[index].whole = call;
  }

  /** Resolves once what was written has been sent. Later writes are dropped. */
  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all(this.#calls.map((call) => call.input.close()));
  }

  /** The whole calls ahead of the first unfinished one, and the tools of the others. */
  soFar(): { calls: ProposedCall[]; begun: string[] } {
    const calls: ProposedCall[] = [];
    for (const call of this.#calls) {
      if (!call?.whole) break;
      calls.push(call.whole);
    }
    return { calls, begun: this.#calls.slice(calls.length).flatMap((call) => call.tool) };
  }
}
