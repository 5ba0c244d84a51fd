import { batch, signal } from "@preact/signals";
import type { Overview, SessionQuery } from "steerway";
import { client, explain, isRefusal } from "./client";
import { watchFleet } from "./fleet";

/** The lists are read at most this often, however busy the server is. */
const shortestGap = 400;
const retryGap = 2000;
/** The stream of changes does not tell of a pause, a hold or a new title, so the lists are also read this often. */
const longestGap = 60_000;
const largestPage = 1000;

/** The first pages of a list of sessions, with the latest change first. */
export class Listing {
  readonly sessions = signal<Overview[]>([]);
  readonly hasMore = signal(false);
  /** The search that `sessions` answers, which is "" for none. It is undefined until the server has replied. */
  readonly searched = signal<string | undefined>(undefined);
  private readonly pageSize: number;
  private pages = 1;

  constructor(pageSize: number) {
    this.pageSize = pageSize;
  }

  showMore() {
    this.pages++;
    refreshSessions();
  }

  /** Reads every page on show again, since a session that changes moves to the first. */
  async read(query: SessionQuery, stopped: AbortSignal) {
    const wanted = this.pages * this.pageSize;
    const listed: Overview[] = [];
    let after = "";
    do {
      const page = await client.peek().sessions({ ...query, order: "recent", after: after || undefined, limit: Math.min(wanted - listed.length, largestPage) });
      if (stopped.aborted) return;
      listed.push(...page.sessions);
      after = page.next;
    } while (after && listed.length < wanted);
    batch(() => {
      this.sessions.value = listed;
      this.hasMore.value = Boolean(after);
      this.searched.value = query.q ?? "";
    });
  }

  firstPageOnly() {
    this.pages = 1;
  }

  clear() {
    this.pages = 1;
    this.sessions.value = [];
    this.hasMore.value = false;
    this.searched.value = undefined;
  }
}

export const needingAttention = new Listing(10);
/** All sessions, or those that the search finds. */
export const recent = new Listing(50);
export const search = signal("");
export const listProblem = signal("");
export const listUnreachable = signal(false);

let requestRead = () => {};

export const refreshSessions = () => requestRead();

export function searchFor(words: string) {
  search.value = words;
  recent.firstPageOnly();
  refreshSessions();
}

async function readLists(stopped: AbortSignal) {
  const reads = [needingAttention.read({ attention: true }, stopped), recent.read({ q: search.peek().trim() || undefined }, stopped)];
  const failure = (await Promise.allSettled(reads)).find((read) => read.status === "rejected");
  if (stopped.aborted) return;
  listProblem.value = failure && isRefusal(failure.reason) ? explain(failure.reason) : "";
  listUnreachable.value = Boolean(failure && !isRefusal(failure.reason));
}

/** Keeps the lists fresh until the returned function is called, which empties them: the next token may reach other sessions. */
export function followSessions(): () => void {
  const following = new AbortController();
  const stopped = following.signal;
  let isStale = false;
  let isReading = false;
  const read = async () => {
    isStale = true;
    if (isReading) return;
    isReading = true;
    while (isStale && !stopped.aborted) {
      isStale = false;
      await readLists(stopped);
      isStale ||= listUnreachable.peek();
      await new Promise((resolve) => setTimeout(resolve, listUnreachable.peek() ? retryGap : shortestGap));
    }
    isReading = false;
  };
  requestRead = read;
  const timer = setInterval(read, longestGap);
  for (const type of ["focus", "online", "offline"]) addEventListener(type, read, { signal: stopped });
  watchFleet(read, stopped);
  void read();
  return () => {
    clearInterval(timer);
    following.abort();
    needingAttention.clear();
    recent.clear();
    search.value = "";
    listProblem.value = "";
  };
}
