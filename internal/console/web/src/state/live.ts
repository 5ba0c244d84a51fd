import { batch, signal } from "@preact/signals";
import { explain, pathOf, Refusal, refused, request } from "../api/http";
import { readEvents, readRange } from "../api/stream";
import type { Receipt, Session, Stored } from "../api/types";
import { Deltas, outputKey, replyKey } from "./deltas";
import { reaches } from "./grant";
import { Thread } from "./thread";

const pageEvents = 400;
const refetchGap = 40;
const longestRetry = 3000;

const sleep = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));

export interface View {
  session?: Session;
  thread: Thread;
  inbox: Receipt[];
  turnOpen: boolean;
}

/** Follows one session: its events make the thread, and the server's own summary gives the rest. */
export class Live {
  readonly id: string;
  readonly view = signal<View>({ thread: new Thread(), inbox: [], turnOpen: false });
  readonly link = signal<"opening" | "missing" | "open" | "lost" | "ended">("opening");
  /** Why the session cannot be followed, or why the last action was refused. */
  readonly problem = signal("");
  readonly tooLate = signal<ReadonlySet<string>>(new Set());
  readonly deltas = new Deltas();

  private thread = new Thread();
  private events: Stored[] = [];
  /** The events in hand are those after `floor`, up to `seq`. */
  private floor = 0;
  private seq = 0;
  private summaries: Session[] = [];
  private connection?: AbortController;
  private readonly closed = new AbortController();
  private refetching = false;
  private frame = 0;
  private changed = false;

  constructor(id: string) {
    this.id = id;
  }

  /** Connects while the tab is visible: a browser has only six connections to a host. */
  start(): () => void {
    const follow = () => {
      this.connection?.abort();
      if (document.hidden) return;
      this.connection = new AbortController();
      void this.follow(this.connection.signal);
    };
    const { signal } = this.closed;
    document.addEventListener("visibilitychange", follow, { signal });
    addEventListener("online", follow, { signal });
    addEventListener("offline", follow, { signal });
    follow();
    return () => {
      this.closed.abort();
      this.connection?.abort();
    };
  }

  get hasEarlier() {
    return this.floor > 0;
  }

  async loadEarlier() {
    const floor = Math.max(0, this.floor - pageEvents);
    this.events = [...(await readRange(this.id, floor, this.floor, this.closed.signal)), ...this.events];
    this.floor = floor;
    this.thread = new Thread();
    for (const event of this.events) this.thread.apply(event);
    this.changed = true;
    this.publish();
  }

  /** Makes a request whose effect comes back as events, and shows why if it fails. */
  async act(what: string, method: string, path: string[], body?: object) {
    this.problem.value = "";
    try {
      await request(method, pathOf(this.id, ...path), body);
    } catch (error) {
      this.problem.value = `Could not ${what}: ${explain(error)}`;
    }
  }

  async cancel(id: string) {
    this.problem.value = "";
    try {
      await request("DELETE", pathOf(this.id, "messages", id));
    } catch (error) {
      if (refused(error, "not_pending")) this.tooLate.value = new Set(this.tooLate.value).add(id);
      else this.problem.value = `Could not cancel the message: ${explain(error)}`;
    }
  }

  private async follow(signal: AbortSignal) {
    let wait = 250;
    const connected = () => {
      wait = 250;
      this.link.value = "open";
      void this.refetch();
    };
    while (!signal.aborted) {
      try {
        if (this.summaries.length === 0) await this.findLatestPage(signal);
        for await (const event of readEvents(this.id, this.seq, signal, connected)) {
          if (event.type === "delta") this.deltas.add(event);
          else if (event.type === "call.delta") this.deltas.addCall(event);
          else if (event.seq > this.seq) this.take(event);
          this.frame ||= requestAnimationFrame(() => this.publish());
        }
        this.link.value = "lost";
      } catch (error) {
        if (signal.aborted || !this.survives(error)) return;
      }
      await sleep(wait);
      wait = Math.min(wait * 2, longestRetry);
    }
  }

  private survives(error: unknown): boolean {
    if (refused(error, "not_found") && this.summaries.length === 0) {
      this.link.value = "missing";
    } else if (error instanceof Refusal && (error.status < 500 || error.code === "unreadable")) {
      this.link.value = "ended";
      this.problem.value = `Cannot follow this session: ${error.message}`;
    } else {
      this.link.value = "lost";
    }
    return this.link.value !== "ended" && reaches(this.id);
  }

  private async findLatestPage(signal: AbortSignal) {
    const session = await request<Session>("GET", pathOf(this.id));
    signal.throwIfAborted();
    this.summaries = [session];
    this.floor = Math.max(0, session.seq - pageEvents);
    this.seq = this.floor;
  }

  private take(event: Stored) {
    this.seq = event.seq;
    this.events.push(event);
    this.thread.apply(event);
    this.changed = true;
    if (event.type === "call.finished" || event.type === "call.requeued") this.deltas.drop(outputKey(event.call));
    if (event.type === "step.replied" || event.type === "step.failed") {
      for (const kind of ["text", "reasoning", "call"]) this.deltas.drop(replyKey(kind, event));
    }
    void this.refetch();
  }

  private async refetch() {
    if (this.refetching) return;
    this.refetching = true;
    const newest = () => this.summaries.at(-1)?.seq ?? 0;
    while (newest() < this.seq && this.link.value === "open" && !this.closed.signal.aborted) {
      try {
        const session = await request<Session>("GET", pathOf(this.id));
        if (session.seq > newest()) this.summaries.push(session);
        this.changed = true;
        this.publish();
        await sleep(refetchGap);
      } catch {
        // The stream reports a lost connection; until it does, ask again.
        await sleep(1000);
      }
    }
    this.refetching = false;
  }

  // A summary waits until the events have caught up with it, and gives way to later ones,
  // so that a message is always in exactly one of the inbox and the thread.
  private publish() {
    cancelAnimationFrame(this.frame);
    this.frame = 0;
    const reached = this.summaries.filter((s) => s.seq <= this.seq).at(-1);
    batch(() => {
      this.deltas.publish();
      if (!reached || !this.changed) return;
      this.changed = false;
      this.summaries = this.summaries.filter((s) => s.seq >= reached.seq);
      const { thread } = this;
      this.view.value = {
        session: reached,
        thread,
        inbox: (reached.inbox ?? []).filter((m) => !thread.settled.has(m.id)),
        turnOpen: thread.turn ? !thread.turn.outcome : !["idle", "paused"].includes(reached.status),
      };
    });
  }
}
