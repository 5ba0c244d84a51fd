import { signal } from "@preact/signals";
import type { CallDelta, Delta, Place } from "../api/types";

const encoder = new TextEncoder();
const decoder = new TextDecoder();
const outputTail = 32_000;
/** How many bytes of a streaming call's input are searched for its gist. */
const inputHead = 4096;
const gistField = /"(?:command|pattern|path)"\s*:\s*"((?:[^"\\]|\\.){0,200})/;

class LiveText {
  readonly shown = signal("");
  text = "";
  /** The offset, in bytes, at which `text` ends. */
  private end = 0;

  place(offset: number, piece: string) {
    if (offset > this.end) this.text = "";
    if (offset < this.end) {
      const bytes = encoder.encode(this.text);
      this.text = decoder.decode(bytes.subarray(0, Math.max(0, bytes.length - (this.end - offset))));
    }
    this.text += piece;
    this.end = offset + encoder.encode(piece).length;
  }
}

export const replyKey = (kind: string, at: Place) => `${kind} ${at.turn}.${at.step}`;
export const outputKey = (call: string) => `output ${call}`;

/** Text that is still streaming. Each has its own signal, so a delta redraws one item only. */
export class Deltas {
  private readonly texts = new Map<string, LiveText>();
  /** The last call that the model has begun to write. */
  private draft?: { key: string; index: number; input: LiveText };

  add(delta: Delta) {
    const isOutput = delta.kind === "output";
    const live = this.at(isOutput ? outputKey(delta.call ?? "") : replyKey(delta.kind, delta));
    live.place(delta.offset, delta.text ?? "");
    if (isOutput) live.text = live.text.slice(-outputTail);
  }

  /** Keeps the tool and the gist of the call being written, under the kind "call". */
  addCall(delta: CallDelta) {
    const key = replyKey("call", delta);
    if (this.draft?.key !== key || this.draft.index < delta.index) this.draft = { key, index: delta.index, input: new LiveText() };
    if (delta.index < this.draft.index || delta.offset > inputHead) return;
    this.draft.input.place(delta.offset, delta.input ?? "");
    this.at(key).text = `${delta.tool} ${gistField.exec(this.draft.input.text)?.[1] ?? ""}`;
  }

  read(key: string): string {
    return this.at(key).shown.value;
  }

  publish() {
    for (const live of this.texts.values()) live.shown.value = live.text;
  }

  drop(key: string) {
    this.texts.delete(key);
  }

  private at(key: string): LiveText {
    const live = this.texts.get(key) ?? new LiveText();
    this.texts.set(key, live);
    return live;
  }
}
