import type { Http } from "./http.js";
import { followFrames, type StreamOptions } from "./stream.js";
import type { Change, ChangeType, Checkpoint } from "./types.js";

export interface ChangeOptions extends StreamOptions {
  /** The `cursor` of the last item already seen, or `"start"` for the oldest change that is kept. Default: now. */
  after?: string;
  /** Keeps the sessions whose id begins with this. */
  prefix?: string;
  /** Keeps the changes of these types. */
  types?: ChangeType[];
}

export async function* followChanges(http: Http, { after, prefix, types, ...options }: ChangeOptions): AsyncGenerator<Change | Checkpoint, void> {
  for await (const { id: cursor, data } of followFrames(http, ["changes"], () => ({ after, prefix, types: types?.toString() }), options)) {
    if (!cursor) continue;
    after = cursor;
    yield data ? { ...http.parse<Change>(data), cursor } : { type: "checkpoint", cursor };
  }
}
