import { type CallResult, type RunCallOptions, runCall, type Tool } from "./call.js";
import { Deltas } from "./deltas.js";
import { ContentRefusedError, ContextOverflowError, ImageRefusedError, messageOf, RetryError } from "./errors.js";
import type { BodyOf, Lease, ReplyOf } from "./lease.js";
import { following, until } from "./signals.js";
import { type InputPiece, type ProposedCall, StreamedCalls } from "./streamed-calls.js";
import type { Entry, ToolCall } from "./types.js";

type ReplyBody = BodyOf<"/v1/leases/{lease}/steps/{step}/reply">;

/** A model's answer. */
export type Reply = Omit<ReplyBody, "calls" | "cut" | "begun"> & {
  calls?: ProposedCall[];
  cut?: "max_tokens";
};

export interface ModelRequest {
  /** What to send the model. Send a `notice` as a user's message of its own. */
  history: readonly Entry[];
  /** Aborted by a stop, a steer that cuts the reply, or a shutdown. */
  signal: AbortSignal;
  /** Shows a piece of the reply to the session's watchers. If the reply is cut, what was emitted stays in history. */
  emit(text: string, kind?: "text" | "reasoning"): void;
  /**
   * Shows a piece of a call's input. Call it as soon as the tool is known: once a call has begun that the
   * gate would skip, a steer cuts the reply.
   */
  emitInput(piece: InputPiece): void;
  /**
   * Says that the call at `index` is whole. Give it as the reply will have it, with its `approval`. If a
   * steer cuts the reply, such calls still run, up to the first that the gate would skip.
   */
  emitCall(index: number, call: ProposedCall): void;
  /** Notes all that the host has reported of this request so far. The latest counts even if the request is cut or fails. */
  reportUsage(usage: Reply["usage"]): void;
}

/** One model request and the calls that it asks for. */
export class Step {
  readonly number: number;
  readonly history: readonly Entry[];
  /** @internal Says that the loop has done something to bring the step nearer its end. */
  advanced = false;
  readonly #lease: Lease;
  #calls?: readonly ToolCall[];

  /** @internal */
  constructor(lease: Lease, number: number, history: readonly Entry[], calls?: readonly ToolCall[]) {
    this.#lease = lease;
    this.number = number;
    this.history = history;
    this.#calls = calls;
  }

  /** The calls of the reply, with the ids to use, which may differ from the model's. */
  get calls(): readonly ToolCall[] {
    return this.#calls ?? [];
  }

  /**
   * Asks `model` and records its reply, unless the log already has one, as after an approval or a
   * crash. What `model` throws fails the turn and is thrown on, unless it is a `RetryError` or a
   * `ContextOverflowError`.
   */
  async request(model: (request: ModelRequest) => Reply | Promise<Reply>): Promise<void> {
    if (this.#calls) return;
    this.#calls = [];
    this.advanced = true;
    const lease = this.#lease;
    const request = following(lease.closing);
    const { signal } = request;
    let cut: "stop" | "urgent" | "steer" | undefined;
    lease.watch(signal, (latest) => {
      if (latest.signal === "stop" || ((latest.signal === "urgent" || latest.signal === "steer") && latest.step === this.number)) {
        cut = latest.signal;
        request.abort();
      }
    });
    const streams = { text: new Deltas(lease, this.number, { kind: "text" }), reasoning: new Deltas(lease, this.number, { kind: "reasoning" }) };
    const emit: ModelRequest["emit"] = (text, kind = "text") => streams[kind].write(text);
    const calls = new StreamedCalls(lease, this.number);
    let usage: Reply["usage"];
    const reportUsage: ModelRequest["reportUsage"] = (latest) => {
      usage = latest;
    };
    const given: ModelRequest = { history: this.history, signal, emit, reportUsage, emitInput: calls.write.bind(calls), emitCall: calls.complete.bind(calls) };
    const ask = async () => (signal.aborted ? undefined : ((await model(given)) ?? {}));

    try {
      const reply = await until(signal, ask()).finally(() => {
        request.abort();
        return Promise.all([streams.text.close(), streams.reasoning.close(), calls.close()]);
      });
      if (reply) await this.#record({ ...reply, usage: reply.usage ?? usage });
      else if (cut) await this.#record({ text: streams.text.text, reasoning: streams.reasoning.text, usage, cut, ...(cut === "steer" && calls.soFar()) });
    } catch (error) {
      const [retry, overflow] = [error instanceof RetryError, error instanceof ContextOverflowError];
      const streamed = { text: streams.text.text, reasoning: streams.reasoning.text, usage };
      if (!retry && !overflow) {
        const refused = error instanceof ImageRefusedError ? "images" : error instanceof ContentRefusedError ? "content" : undefined;
        await lease.fail(error, { ...streamed, refused });
        throw error;
      }
      await lease.post(["fail"], { reason: messageOf(error), step: this.number, retry, overflow, ...streamed });
    }
  }

  /** Runs the reply's calls with `tool`: in order, reads side by side, each through the gate and its approval. */
  async run(tool: Tool, options?: RunCallOptions): Promise<void> {
    await Promise.all(this.calls.map((call) => this.runCall(call.id, tool, options)));
  }

  /** For a framework that starts each call itself. Later calls wait for earlier ones, so run or refuse every one. */
  runCall(id: string, tool: Tool, options: RunCallOptions = {}): Promise<CallResult> {
    const call = this.calls.find((call) => call.id === id);
    if (!call) throw new RangeError(`step ${this.number} has no call "${id}"; use the ids in step.calls`);
    this.advanced = true;
    return runCall(this.#lease, this.number, call, tool, options);
  }

  /** Fails a call without starting it, as for an unknown tool. The model reads `reason`. */
  async refuse(id: string, reason: string): Promise<void> {
    this.advanced = true;
    await this.#lease.post(["steps", this.number, "calls", id, "finish"], { status: "failed", output: reason });
  }

  /**
   * Has the turn take another step although this one's reply asks for no call. The model reads `notice` first.
   * Call it ahead of that reply if a crash between the reply and `turn.end` must not complete the turn.
   */
  async continueTurn(notice?: string): Promise<void> {
    if (!this.#lease.closing.aborted) await this.#lease.require("POST", ["steps", this.number, "continue"], { notice });
  }

  /** @internal Notes that the loop has gone on without asking the model. */
  skipRequest(): void {
    this.#calls ??= [];
    this.advanced = true;
  }

  async #record(reply: Omit<Reply, "cut"> & Pick<ReplyBody, "cut" | "begun">): Promise<void> {
    const stored = await this.#lease.post<ReplyOf<"/v1/leases/{lease}/steps/{step}/reply">>(["steps", this.number, "reply"], reply);
    this.#calls = (reply.calls ?? []).flatMap((call, i) => (stored?.calls[i] ? { ...call, id: stored.calls[i] } : []));
  }
}
