import type { Http } from "./http.js";
import { followStream } from "./stream.js";
import type { SessionEvent } from "./types.js";

type Delta = Extract<SessionEvent, { type: "delta" | "call.delta" | "aside.delta" }>;

export async function* followEvents(http: Http, session: string, after: number, signal?: AbortSignal): AsyncGenerator<SessionEvent, void> {
  const streams = new Streams();
  // An aside goes on whatever becomes of the turn.
  let aside = new Streams();
  for await (const event of followStream<SessionEvent>(http, ["sessions", session, "events"], () => ({ after }), { signal })) {
    if (event.type === "delta" || event.type === "call.delta") {
      yield* streams.unseen(event);
    } else if (event.type === "aside.delta") {
      yield* aside.unseen(event);
    } else {
      if (event.type === "aside.ended") aside = new Streams();
      after = event.seq ?? after;
      streams.forget(event);
      yield event;
    }
  }
}

function streamOf(delta: Delta): string {
  if (delta.type === "aside.delta") return delta.id;
  if (delta.type === "call.delta") return `input ${delta.turn} ${delta.step} ${delta.index}`;
  return delta.call ?? `${delta.kind} ${delta.turn} ${delta.step}`;
}

/** Knows how far each stream of deltas was yielded, since every connection brings the text so far again. */
class Streams {
  readonly #offsets = new Map<string, number>();

  *unseen(delta: Delta): Generator<Delta> {
    const stream = streamOf(delta);
    const [field, text] = delta.type === "call.delta" ? ["input", delta.input] : ["text", delta.text];
    const bytes = new TextEncoder().encode(text);
    const seen = Math.max((this.#offsets.get(stream) ?? 0) - delta.offset, 0);
    // A call's first piece names its tool, and may have no input.
    if (seen >= bytes.length && (delta.type !== "call.delta" || this.#offsets.has(stream))) return;
    this.#offsets.set(stream, delta.offset + bytes.length);
    yield seen === 0 ? delta : { ...delta, offset: delta.offset + seen, [field]: new TextDecoder().decode(bytes.subarray(seen)) };
  }

  /** A call that runs again streams from the start. */
  forget(event: SessionEvent): void {
    if (event.type === "turn.ended" || event.type === "lease.ended") this.#offsets.clear();
    if (event.type === "call.started") this.#offsets.delete(event.call);
  }
}
