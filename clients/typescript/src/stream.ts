import { createParser, type EventSourceMessage } from "eventsource-parser";
import { problemIn, SteerwayError } from "./errors.js";
import { backOff, type Http, Outage, type Request } from "./http.js";

export interface StreamOptions {
  signal?: AbortSignal;
  /** Is told each time that the connection is made or lost. */
  onConnection?: (connected: boolean) => void;
}

const maxFrame = 256 * 2 ** 20;
/** The server writes to a stream at least every 15 s, so a longer silence means a dead connection. */
const silence = 35_000;

/** Yields the data of a route's server-sent events, across reconnects. Each connection asks `query` where to resume. */
export async function* followStream<T>(http: Http, path: Request["path"], query: () => Request["query"], options: StreamOptions): AsyncGenerator<T, void> {
  for await (const { data } of followFrames(http, path, query, options)) if (data) yield http.parse<T>(data);
}

/** Is `followStream` for whole frames, also those that have no data. */
export async function* followFrames(http: Http, path: Request["path"], query: () => Request["query"], options: StreamOptions): AsyncGenerator<EventSourceMessage, void> {
  const { signal, onConnection } = options;
  // The first connection may fail, so that a wrong address is not waited on for ever.
  for (let retryFor: number | undefined; !signal?.aborted; retryFor = Infinity) {
    const request: Request = { method: "GET", path, query: query(), signal, retryFor, silence };
    try {
      const connection = await http.retry(request, () => http.open(request));
      onConnection?.(true);
      for await (const frame of framesOf(http, connection)) {
        if (signal?.aborted) return;
        if (frame.event === "problem") throw problemIn(frame.data) ?? http.foreign("a broken problem");
        if (!frame.event) yield frame;
      }
    } catch (error) {
      if (!(error instanceof Outage || signal?.aborted)) throw error;
    }
    if (signal?.aborted) return;
    onConnection?.(false);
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
    onEvent: (frame) => frames.push({ ...frame, data: frame.data.trimStart() }),
    onError(error) {
      if (error.type === "max-buffer-size-exceeded") throw new SteerwayError("too_large", `an event has over ${maxFrame} characters; follow from the one after it`);
    },
  });
  const decoder = new TextDecoder();
  // The parser drops a frame that has an id and no data, so every frame is begun with an empty line of data.
  // Its version 4 reports such ids, but needs Node 22.
  parser.feed("data:\n");
  for await (const chunk of chunks) {
    for (const line of decoder.decode(chunk, { stream: true }).match(/[^\n]*\n|[^\n]+/g) ?? []) {
      parser.feed(line);
      if (frames.length === 0) continue;
      parser.feed("data:\n");
      yield* frames.splice(0);
    }
  }
}
