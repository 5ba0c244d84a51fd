import type { Output } from "ai";
import type { Entry } from "../types.js";
import type { Generated } from "./model-types.js";

type Spec = Output.Output;
type ParseContext = Parameters<Spec["parseCompleteOutput"]>[1];

/** History ends with this notice only if a worker died between recording a structured reply and ending the turn. */
export const unendedNotice = "[Your last reply was received.]";

/** Finds a turn's structured output in its replies. The framework would look only at the text of its last step. */
export class StructuredOutput {
  readonly #spec: Spec;
  readonly #turn: number;
  #latest?: { value: unknown };

  constructor(spec: Spec, turn: number) {
    this.#spec = spec;
    this.#turn = turn;
  }

  /** The caller's `output`, changed to give the turn's. */
  forFramework(): Spec {
    const parseCompleteOutput: Spec["parseCompleteOutput"] = async (...given) => (this.#latest ? this.#latest.value : this.#spec.parseCompleteOutput(...given));
    return Object.assign(Object.create(Object.getPrototypeOf(this.#spec)), this.#spec, { parseCompleteOutput });
  }

  /**
   * Returns the turn's output after a whole reply with no call, and throws the framework's error if the reply does not fit.
   * A reply in plain words, as to a late steer, leaves an earlier output standing. A faulty object does not, since it was to correct that one.
   */
  async read(text: string, history: readonly Entry[], generated: Generated, modelId: string): Promise<{ value: unknown }> {
    const replies = history.filter((entry) => entry.role === "assistant" && entry.turn === this.#turn);
    const texts = wholeTexts([...replies, { text }]);
    const context = contextOf(generated, modelId);
    this.#latest = undefined;
    let failure: unknown;
    for (const readings of texts.reverse()) {
      for (const text of readings) {
        try {
          this.#latest = { value: await this.#spec.parseCompleteOutput({ text }, context) };
          return this.#latest;
        } catch (error) {
          failure ??= error;
        }
      }
      if (readings[0]?.includes("{")) break;
    }
    throw failure;
  }

  /** Returns the output and the text of the latest reply, if its worker died before it could end the turn and nothing has come since. */
  async readUnended(history: readonly Entry[], generated: Generated, modelId: string): Promise<{ value: unknown; text: string } | undefined> {
    const [reply, notice] = history.slice(-2);
    if (reply?.role !== "assistant" || reply.cut || reply.turn !== this.#turn || notice?.role !== "notice" || notice.text !== unendedNotice) return undefined;
    return { ...(await this.read(reply.text, history.slice(0, -2), generated, modelId)), text: reply.text };
  }
}

/** Returns the ways to read each whole reply that has no call. One that follows a broken stream may start afresh, or go on from it. */
function wholeTexts(replies: Pick<Entry, "text" | "cut" | "calls">[]): string[][] {
  const texts: string[][] = [];
  let broken = "";
  for (const { text, cut, calls } of replies) {
    if (!cut && !calls?.length) texts.push(broken ? [text, broken + text] : [text]);
    broken = cut === "error" ? broken + text : "";
  }
  return texts;
}

/** The framework puts these details in its error. */
function contextOf({ response, usage: { inputTokens, outputTokens }, finishReason }: Generated, modelId: string): ParseContext {
  return {
    response: { id: response?.id ?? "", timestamp: response?.timestamp ?? new Date(), modelId: response?.modelId ?? modelId },
    finishReason: finishReason.unified,
    usage: {
      inputTokens: inputTokens.total,
      outputTokens: outputTokens.total,
      totalTokens: (inputTokens.total ?? 0) + (outputTokens.total ?? 0),
      inputTokenDetails: { noCacheTokens: inputTokens.noCache, cacheReadTokens: inputTokens.cacheRead, cacheWriteTokens: inputTokens.cacheWrite },
      outputTokenDetails: { textTokens: outputTokens.text, reasoningTokens: outputTokens.reasoning },
    },
  };
}
