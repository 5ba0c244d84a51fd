import { signal } from "@preact/signals";
import { explain, Refusal, request } from "../api/http";
import type { Summary } from "../api/types";

const interval = 2000;

export const sessions = signal<Summary[]>([]);
export const listProblem = signal("");
export const listUnreachable = signal(false);

const page = (query: string) => request<{ sessions: Summary[] }>("GET", `v1/sessions?${query}`);

async function refresh() {
  try {
    // A session that has long been waiting may be missing from the recent ones.
    const [waiting, recent] = await Promise.all([page("status=waiting"), page("order=recent")]);
    const all = new Map([...waiting.sessions, ...recent.sessions].map((s) => [s.id, s]));
    sessions.value = [...all.values()].sort((a, b) => Date.parse(b.updated) - Date.parse(a.updated));
    listProblem.value = "";
    listUnreachable.value = false;
  } catch (error) {
    const lasting = error instanceof Refusal && error.status < 500;
    listProblem.value = lasting ? explain(error) : "";
    listUnreachable.value = !lasting;
  }
}

/** Keeps the list fresh until the returned function is called. */
export function pollSessions(): () => void {
  let busy = false;
  let ticks = 0;
  const tick = async () => {
    if (busy || (document.hidden && ticks++ % 8 !== 0)) return;
    busy = true;
    await refresh();
    busy = false;
  };
  const timer = setInterval(tick, interval);
  void tick();
  return () => clearInterval(timer);
}
