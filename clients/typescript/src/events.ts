import { createParser, type EventSourceMessage } from "eventsource-parser";
import { problemIn, SteerwayError } from "./errors.js";
import { backOff, type Http, Outage, type Request } from "./http.js";
import type { SessionEvent } from "./types.js";

type Delta = Extract<SessionEvent, { type: "delta" | "call.delta" }>;

const maxFrame = 256 * 2 ** 20;

export async function* followEvents(http: Http, session: string, after: number, signal?: AbortSignal): AsyncGenerator<SessionEvent, void> {
  const streams = new Streams();
  // The first connection may fail, so that a wrong address is not waited on for ever.
  for (let retryFor: number | undefined; !signal?.aborted; retryFor = Infinity) {
    const request: Request = { method: "GET", path: ["sessions", session, "events"], query: { after }, signal, retryFor };
    try {
      for await (const frame of framesOf(http, await http.retry(request, () => http.open(request)))) {
        if (signal?.aborted) return;
        if (frame.event === "problem") throw problemIn(frame.data) ?? http.foreign("a broken problem");
        if (frame.event) continue;
        const event = http.parse<SessionEvent>(frame.data);
        if (event.type === "delta" || event.type === "call.delta") {
          yield* streams.unseen(event);
        } else {
          after = event.seq ?? after;
          streams.forget(event);
          yield event;
        }
      }
    } catch (error) {
      if (!(error instanceof Outage || signal?.aborted)) throw error;
    }
    await backOff(2, signal);
  }
}

async function* framesOf(http: Http, { response, chunks }: Awaited<ReturnType<Http["open"]>>): AsyncGenerator<EventSourceMessage> {
  if (!response.headers.get("Content-Type")?.startsWith("text/event-stream")) {
    await response.body?.cancel();
    throw http.foreign("it is not an event stream");
  }
  const frames: EventSourceMessage[] = [];
  const parser = createParser({
    maxBufferSize: maxFrame,
    onEvent: (frame) => frames.push(frame),
    onError(error) {
      if (error.type === "max-buffer-size-exceeded") throw new SteerwayError("too_large", `an event has over ${maxFrame} characters; follow from the one after it`);
    },
  });
  const decoder = new TextDecoder();
  for await (const chunk of chunks) {
    parser.feed(decoder.decode(chunk, { stream: true }));
    yield* frames.splice(0);
  }
}

/** Knows how far each stream of deltas was yielded, since every connection brings the text so far again. */
class Streams {
  readonly #offsets = new Map<string, number>();

  *unseen(delta: Delta): Generator<Delta> {
    const [stream, field, text] =
      delta.type === "delta"
        ? [delta.call ?? `${delta.kind} ${delta.turn} ${delta.step}`, "text", delta.text]
        : [`input ${delta.turn} ${delta.step} ${delta.index}`, "input", delta.input];
    const bytes = new TextEncoder().encode(text);
    const seen = Math.max((this.#offsets.get(stream) ?? 0) - delta.offset, 0);
    // A call's first piece names its tool, and may have no input.
    if (seen >= bytes.length && (delta.type === "delta" || this.#offsets.has(stream))) return;
    this.#offsets.set(stream, delta.offset + bytes.length);
    yield seen === 0 ? delta : { ...delta, offset: delta.offset + seen, [field]: new TextDecoder().decode(bytes.subarray(seen)) };
  }

  /** A call that runs again streams from the start. */
  forget(event: SessionEvent): void {
    if (event.type === "turn.ended" || event.type === "lease.ended") this.#offsets.clear();
    if (event.type === "call.started") this.#offsets.delete(event.call);
  }
}
