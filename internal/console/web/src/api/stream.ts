import { open, pathOf, Refusal } from "./http";
import { parseExactly } from "./json";
import type { CallDelta, Delta, Stored } from "./types";

// The server writes at least every 15 s, so a longer silence is a dead connection.
const silence = 35_000;

/** Reads one connection's events. It ends or throws when the connection does. */
export async function* readEvents(
  session: string,
  after: number,
  signal: AbortSignal,
  connected?: () => void,
): AsyncGenerator<Stored | Delta | CallDelta> {
  const hangUp = new AbortController();
  const watch = () => setTimeout(() => hangUp.abort(), silence);
  let watchdog = watch();
  try {
    const response = await open(`${pathOf(session, "events")}?after=${after}`, {
      signal: AbortSignal.any([signal, hangUp.signal]),
    });
    if (!response.body) return;
    connected?.();
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let rest = "";
    for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
      clearTimeout(watchdog);
      watchdog = watch();
      const frames = (rest + chunk.value).split("\n\n");
      rest = frames.pop() ?? "";
      for (const frame of frames) {
        const lines = frame.split("\n");
        const data = lines.find((line) => line.startsWith("data:"))?.slice("data:".length);
        if (!data) continue;
        if (lines.includes("event: problem")) throw new Refusal(JSON.parse(data));
        yield parseExactly(data);
      }
    }
  } finally {
    clearTimeout(watchdog);
    hangUp.abort();
  }
}

/** Reads the stored events that follow `after`, up to and including `last`. */
export async function readRange(session: string, after: number, last: number, signal: AbortSignal): Promise<Stored[]> {
  const events: Stored[] = [];
  for await (const event of readEvents(session, after, signal)) {
    if (event.type === "delta" || event.type === "call.delta") continue;
    if (event.seq <= last) events.push(event);
    if (event.seq >= last) return events;
  }
  throw new Error("the stream ended early");
}
