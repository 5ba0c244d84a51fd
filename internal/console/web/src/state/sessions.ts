import { signal } from "@preact/signals";
import { client, explain, isRefusal } from "./client";
import type { Overview } from "steerway";

const interval = 2000;

export const sessions = signal<Overview[]>([]);
export const listProblem = signal("");
export const listUnreachable = signal(false);

const isNewer = (a: Overview, b: Overview) => a.seq > b.seq && Date.parse(a.updated) >= Date.parse(b.updated);

/** Of two summaries of one session, the later in the list is shown. */
function show(summaries: Overview[]) {
  const byID = new Map(summaries.map((s) => [s.id, s]));
  sessions.value = [...byID.values()].sort((a, b) => Date.parse(b.updated) - Date.parse(a.updated));
}

/** Lets the list agree with the open session without waiting for the next poll. */
export function noteSession(summary: Overview) {
  const known = sessions.peek().find((s) => s.id === summary.id);
  if (!known || (isNewer(summary, known) && summary.status !== known.status)) show([...sessions.peek(), summary]);
}

async function refresh(stopped: AbortSignal) {
  try {
    // A session that has long been waiting may be missing from the recent ones.
    const [waiting, recent] = await Promise.all([client.peek().sessions({ status: "waiting" }), client.peek().sessions({ order: "recent" })]);
    if (stopped.aborted) return;
    const listed = [...waiting.sessions, ...recent.sessions];
    show([...listed, ...sessions.value.filter((known) => listed.some((s) => s.id === known.id && isNewer(known, s)))]);
    listProblem.value = "";
    listUnreachable.value = false;
  } catch (error) {
    if (stopped.aborted) return;
    const lasting = isRefusal(error);
    listProblem.value = lasting ? explain(error) : "";
    listUnreachable.value = !lasting;
  }
}

/** Keeps the list fresh until the returned function is called, which empties it: the next token may reach other sessions. */
export function pollSessions(): () => void {
  const polling = new AbortController();
  let busy = false;
  let ticks = 0;
  const tick = async () => {
    if (busy || (document.hidden && ticks++ % 8 !== 0)) return;
    busy = true;
    await refresh(polling.signal);
    busy = false;
  };
  const timer = setInterval(tick, interval);
  void tick();
  return () => {
    clearInterval(timer);
    polling.abort();
    sessions.value = [];
    listProblem.value = "";
  };
}
