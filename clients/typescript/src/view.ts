import type { Http } from "./http.js";
import { followStream, type StreamOptions } from "./stream.js";
import type { Frame } from "./types.js";

export interface ViewOptions extends StreamOptions {
  /** The `cursor` of the last frame already seen, or the `seq` of an event. */
  after?: string | number;
  /** Without `after`, begins this many events before the present. */
  last?: number;
  /** Ends the view once it has covered the event with this `seq`. */
  until?: number;
}

export async function* followView(http: Http, session: string, { after, last, until, ...options }: ViewOptions): AsyncGenerator<Frame, void> {
  for await (const frame of followStream<Frame>(http, ["sessions", session, "view"], () => ({ after, last, until }), options)) {
    after = frame.cursor;
    const isLast = until && frame.seq >= until;
    yield frame;
    if (isLast) return;
  }
}
