import { batch, type Signal, signal } from "@preact/signals";
import type { Receipt, Session, SessionInfo, TextView, Update } from "steerway";
import { client, explain, failure, hasCode, isRefusal, unreachable } from "./client";
import { reaches } from "./grant";
import { Log, stepKey } from "./log";
import { Stopper } from "./stop";

const pageEvents = 400;
const outputTail = 32_000;
const longestRetry = 3000;
const outageNotice = 10_000;

export interface View {
  /** It is missing until the view has caught up. */
  session?: SessionInfo;
  waits?: Update["waits"];
  log: Log;
  inbox: Receipt[];
  turnOpen: boolean;
}

/** Live follows the view of one session, and acts on that session. */
export class Live {
  readonly id: string;
  readonly view = signal<View>({ log: new Log(), inbox: [], turnOpen: false });
  readonly link = signal<"opening" | "missing" | "open" | "lost" | "ended" | "deleted">("opening");
  /** Why the session cannot be followed, or why the last action was refused. */
  readonly problem = signal("");
  readonly tooLate = signal<ReadonlySet<string>>(new Set());
  readonly stopper = new Stopper(this);
  /** False for a session that its first message has yet to create. */
  isStarted = false;

  private log = new Log();
  /** The latest update that has the session's state. */
  private state?: Update;
  /** The updates that made the log, which is made again when an earlier page arrives. */
  private logged: Update[] = [];
  /** The updates that wait for the next animation frame. */
  private undrawn: Update[] = [];
  private readonly streams = new Map<string, Signal<string>>();
  /** The page has the view of the events after `floor`, up to `cursor`. */
  private floor = 0;
  private cursor?: string;
  private connection?: AbortController;
  private readonly closed = new AbortController();

  constructor(id: string) {
    this.id = id;
  }

  get remote(): Session {
    return client.peek().session(this.id);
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
    this.isStarted = true;
    const unwatch = this.dropStaleOutages();
    return () => {
      unwatch();
      this.closed.abort();
      this.connection?.abort();
    };
  }

  /** What has been streamed of a step's reply, or of a call's output. Each is a signal of its own, so new text redraws one item only. */
  streamed(kind: TextView["kind"], id: string): Signal<string> {
    const stream = this.streams.get(`${kind} ${id}`) ?? signal("");
    this.streams.set(`${kind} ${id}`, stream);
    return stream;
  }

  get hasEarlier() {
    return this.floor > 0;
  }

  async loadEarlier() {
    const after = Math.max(0, this.floor - pageEvents);
    const earlier: Update[] = [];
    for await (const frame of this.remote.view({ after, until: this.floor, signal: this.closed.signal })) earlier.push(...frame.updates);
    this.floor = after;
    this.logged = [...earlier, ...this.logged];
    this.log = new Log();
    for (const update of this.logged) this.log.add(update);
    this.publish();
  }

  /** Makes a request whose effect comes back in the view, and shows why if it fails. */
  async act(what: string, request: (session: Session) => Promise<unknown>) {
    this.problem.value = "";
    try {
      await request(this.remote);
    } catch (error) {
      this.problem.value = failure(what, error);
    }
  }

  cancel(id: string) {
    return this.act("cancel the message", (session) =>
      session.cancel(id).catch((error) => {
        if (!hasCode(error, "not_pending")) throw error;
        this.tooLate.value = new Set(this.tooLate.value).add(id);
      }),
    );
  }

  /** A notice that the server could not be reached goes when the page has reconnected, or has stayed connected for a while. */
  private dropStaleOutages(): () => void {
    const drop = () => {
      if (this.link.peek() === "open" && this.problem.peek().includes(unreachable)) this.problem.value = "";
    };
    let timer: ReturnType<typeof setTimeout>;
    const subscriptions = [
      this.link.subscribe(drop),
      this.problem.subscribe(() => {
        clearTimeout(timer);
        timer = setTimeout(drop, outageNotice);
      }),
    ];
    return () => {
      for (const unsubscribe of subscriptions) unsubscribe();
    };
  }

  /** The client mends a broken connection. This loop also waits for a first one, and for the session to be created. */
  private async follow(signal: AbortSignal) {
    const onConnection = (connected: boolean) => (this.link.value = connected ? "open" : "lost");
    for (let wait = 250; !signal.aborted; wait = Math.min(wait * 2, longestRetry)) {
      try {
        for await (const frame of this.remote.view({ after: this.cursor, last: pageEvents, signal, onConnection })) {
          if (this.cursor === undefined) this.floor = frame.from;
          this.cursor = frame.cursor;
          if (this.undrawn.length === 0) requestAnimationFrame(() => batch(() => this.draw()));
          this.undrawn.push(...frame.updates);
        }
      } catch (error) {
        if (signal.aborted || !this.survives(error)) return;
      }
      await new Promise((resolve) => setTimeout(resolve, wait));
    }
  }

  private survives(error: unknown): boolean {
    if (hasCode(error, "not_found") && this.cursor === undefined) {
      this.link.value = "missing";
    } else if (hasCode(error, "not_found")) {
      this.link.value = "deleted";
      return false;
    } else if (isRefusal(error) || hasCode(error, "unreadable")) {
      this.link.value = "ended";
      this.problem.value = `Cannot follow this session: ${explain(error)}`;
    } else {
      this.link.value = "lost";
    }
    return this.link.value !== "ended" && reaches(this.id);
  }

  private draw() {
    let changed = false;
    for (const update of this.undrawn.splice(0)) {
      const items = this.log.items.length;
      this.stream(update);
      this.log.add(update);
      // Streamed text changes the log only by giving its reply a place.
      if (update.text && this.log.items.length === items) continue;
      if (update.session) this.state = update;
      else this.logged.push(update);
      changed = true;
    }
    if (changed) this.publish();
  }

  private stream({ text, reply, call, aside }: Update) {
    if (text) {
      const stream = this.streamed(text.kind, text.kind === "answer" ? "" : (text.call ?? stepKey(text)));
      const whole = (text.gap ? "" : stream.value) + text.text;
      stream.value = text.call ? whole.slice(-outputTail) : whole;
    }
    if (aside) this.streams.delete("answer ");
    if (reply) for (const kind of ["text", "reasoning"]) this.streams.delete(`${kind} ${stepKey(reply)}`);
    if (call && (call.status !== "running" || call.change === "started")) this.streams.delete(`output ${call.id}`);
  }

  private publish() {
    const { log } = this;
    const { session, waits } = this.state ?? {};
    if (!session) return;
    this.view.value = {
      session,
      waits,
      log,
      // The session's state can be a moment behind the other updates.
      inbox: session.inbox.filter(({ id }) => (log.messages.get(id)?.state ?? "pending") === "pending").map((m) => withText(m, log)),
      turnOpen: log.turn ? !log.turn.outcome : session.turn_open,
    };
  }
}

/** withText fills in what an abridged inbox left out, if the view has shown that message. */
function withText(message: Receipt, log: Log): Receipt {
  const shown = log.messages.get(message.id);
  return message.text_left_out && shown?.text ? { ...message, text: shown.text, parts: shown.parts, text_left_out: 0 } : message;
}
