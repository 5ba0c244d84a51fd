import { onAbort } from "../signals.js";
import type { ModelRequest } from "../step.js";
import { type Content, type Generated, isOwnCall, type ModelCall, type StreamPart } from "./model-types.js";

type Block = Extract<Content, { type: "text" | "reasoning" }>;

/** What hears of a reply as it streams. */
export interface Listener extends Pick<ModelRequest, "signal" | "emit"> {
  onInput(index: number, tool: string, text?: string): void;
  onCall(index: number, call: ModelCall): Promise<void>;
  onUsage(usage: Generated["usage"], hostsModel: string | undefined): void;
}

/** A stream that ended before its reply did. */
export class BrokenStream extends Error {}

/**
 * Reads one reply, and forwards it as it comes, but for its end and its own calls: those must wait
 * until the reply is whole and in the log.
 */
export async function readReply(stream: ReadableStream<StreamPart>, listener: Listener, forward: (part: StreamPart) => void): Promise<Generated> {
  const { signal, emit } = listener;
  const reader = stream.getReader();
  const content: Content[] = [];
  const open = new Map<string, { id: string; block: Block }>();
  /** The own calls whose input has begun and that are not yet whole, by id. */
  const inputs = new Map<string, { index: number; tool: string }>();
  let begun = 0;
  const providersInputs = new Set<string>();
  let finish: Extract<StreamPart, { type: "finish" }> | undefined;
  let failure: BrokenStream | undefined;
  let hostsModel: string | undefined;
  // The signal is also aborted once the request is over, so no block stays open.
  onAbort(signal, () => {
    for (const { id, block } of open.values()) forward({ type: `${block.type}-end`, id });
    reader.cancel().catch(() => {}); // it has already failed
  });

  for (;;) {
    const { value: part } = await reader.read().catch((cause) => {
      throw failure ?? new BrokenStream("the model's stream broke", { cause });
    });
    if (!part || signal.aborted) break;
    // After an error, providers still report usage in their last part.
    if (failure && part.type !== "finish") continue;
    switch (part.type) {
      case "error":
        failure = new BrokenStream("the model's stream failed", { cause: part.error });
        continue;
      case "response-metadata":
        hostsModel = part.modelId ?? hostsModel;
        break;
      case "finish":
        finish = part;
        listener.onUsage(part.usage, hostsModel);
        continue;
      case "text-start":
      case "text-delta":
      case "text-end":
      case "reasoning-start":
      case "reasoning-delta":
      case "reasoning-end": {
        const type = part.type.startsWith("text") ? "text" : "reasoning";
        const key = `${type} ${part.id}`;
        const block: Block = open.get(key)?.block ?? { type, text: "" };
        if (!open.has(key)) content.push(block);
        open.set(key, { id: part.id, block });
        block.providerMetadata = part.providerMetadata ?? block.providerMetadata;
        if ("delta" in part) {
          block.text += part.delta;
          emit(part.delta, type);
        }
        if (part.type.endsWith("-end")) open.delete(key);
        break;
      }
      case "tool-input-start":
        if (part.providerExecuted) {
          providersInputs.add(part.id);
          break;
        }
        inputs.set(part.id, { index: begun, tool: part.toolName });
        listener.onInput(begun++, part.toolName);
        continue;
      case "tool-input-delta":
      case "tool-input-end": {
        if (providersInputs.has(part.id)) break;
        const input = inputs.get(part.id);
        if (input && "delta" in part) listener.onInput(input.index, input.tool, part.delta);
        continue;
      }
      case "custom":
      case "tool-call":
      case "tool-result":
        content.push(part);
        if (!isOwnCall(part)) break;
        await listener.onCall(inputs.get(part.toolCallId)?.index ?? begun++, part);
        inputs.delete(part.toolCallId);
        continue;
    }
    forward(part);
  }
  if (failure) throw failure;
  // A provider adds its last part even if the connection just closed, with "other" and no reason of the host's.
  if (!finish || (finish.finishReason.unified === "other" && !finish.finishReason.raw)) throw new BrokenStream("the model's stream ended before its reply did");
  return { content, finishReason: finish.finishReason, usage: finish.usage, providerMetadata: finish.providerMetadata, warnings: [] };
}

/** The parts that `readReply` held back. */
export function* endingOf({ content, finishReason, usage, providerMetadata }: Generated): Generator<StreamPart> {
  for (const call of content.filter(isOwnCall)) {
    const id = call.toolCallId;
    yield { type: "tool-input-start", id, toolName: call.toolName };
    yield { type: "tool-input-delta", id, delta: call.input };
    yield { type: "tool-input-end", id };
    yield call;
  }
  yield { type: "finish", finishReason, usage, providerMetadata };
}
