import type { Call, Content, Ending, Mode, Origin, Place, Result, Stored } from "../api/types";

interface Placed {
  key: string;
  seq: number;
}

export type UserItem = Placed & Place & Content & Origin & { kind: "user"; id: string; mode: Mode; sender?: string; redacted?: boolean };
export type ReplyItem = Placed & Place & { kind: "reply"; open: boolean; text?: string; reasoning?: string; cut?: string; begun?: string[] };
export type CallItem = Placed &
  Call &
  Result & { kind: "call"; child?: string; label?: string; detached?: boolean; cancelling?: boolean };
export type FailureItem = Placed & Place & { kind: "failure"; reason: string; retryAt?: string; overflow?: boolean };
export type RejectedItem = Placed & { kind: "rejected"; id: string; text?: string; reason: string };
export type CompactionItem = Placed & { kind: "compaction" } & Extract<Stored, { type: `compaction.${string}` }>;
export type RedactionItem = Placed & { kind: "redaction"; message?: UserItem };
/** An approved call that a steer kept from running. */
export type SkippedItem = Placed & { kind: "skipped" };
/** The end of a call's background work. */
export type BackgroundItem = Placed & Result & { kind: "background"; call: string; tool: string };
export type Stop = { held?: string[]; cancelled?: string[]; background?: string[] };
/** The end of a turn, a stop that found no turn, or both. */
export type EndItem = Placed & Partial<Ending> & { kind: "end"; stop?: Stop };
export type Item = UserItem | ReplyItem | CallItem | FailureItem | RejectedItem | CompactionItem | RedactionItem | SkippedItem | BackgroundItem | EndItem;

export interface Step {
  step: number;
  reply: ReplyItem;
  messages: UserItem[];
  calls: CallItem[];
  failure?: FailureItem;
}

export interface Turn {
  turn: number;
  steps: Step[];
  outcome?: string;
}

/** The conversation that a run of events adds up to. The run may begin anywhere, even within a step. */
export class Thread {
  readonly items: Item[] = [];
  readonly calls = new Map<string, CallItem>();
  /** The background work that has ended, by its call. */
  readonly background = new Map<string, BackgroundItem>();
  /** The ids of the messages that have left the inbox. */
  readonly settled = new Set<string>();
  /** The open turn, or else the last. */
  turn?: Turn;
  /** The latest ending, until another turn starts. */
  ending?: EndItem;
  /** The failure whose next attempt the turn is waiting for. */
  retry?: FailureItem | CompactionItem;
  /** The compaction that is asked for or running. */
  compaction?: CompactionItem;
  /** Whether no server or worker has taken the open turn. */
  untaken = false;

  private readonly texts = new Map<string, string | undefined>();
  private stop?: Stop;

  apply(e: Stored) {
    const { seq } = e;
    const key = String(seq);
    switch (e.type) {
      case "inbox.accepted":
      case "inbox.reworded":
        this.texts.set(e.id, e.text);
        break;
      case "inbox.cancelled":
        this.settled.add(e.id);
        break;
      case "inbox.rejected":
        this.settled.add(e.id);
        this.items.push({ ...e, kind: "rejected", key, text: this.texts.get(e.id) });
        break;
      case "inbox.delivered": {
        const step = this.step(e);
        const item: UserItem = { ...e, kind: "user", key };
        this.settled.add(e.id);
        step.messages.push(item);
        // A step opens before its messages are delivered, but its reply follows them.
        this.items.splice(this.items.lastIndexOf(step.reply), 0, item);
        step.reply.seq = seq;
        break;
      }
      case "stop.requested":
        if (e.turn) this.stop ??= e;
        else this.end({ kind: "end", key, seq, stop: e });
        break;
      case "turn.started":
        this.turn = { turn: e.turn, steps: [] };
        this.ending = undefined;
        this.untaken = true;
        break;
      case "lease.taken":
      case "lease.ended":
        this.untaken = e.type === "lease.ended";
        break;
      case "turn.ended":
        this.retry = undefined;
        this.closeReply();
        this.turn = { turn: e.turn, steps: this.turn?.steps ?? [], outcome: e.outcome };
        this.end({ ...e, kind: "end", key, stop: this.stop });
        break;
      case "step.started":
        this.untaken = false;
        this.retry = undefined;
        this.step(e);
        break;
      case "step.replied": {
        const step = this.step(e);
        Object.assign(step.reply, { open: false, text: e.text, reasoning: e.reasoning, cut: e.cut, begun: e.begun });
        step.calls = (e.calls ?? []).map((call) => this.call(call.id, seq, call));
        break;
      }
      case "step.failed": {
        const step = this.step(e);
        step.reply.open = false;
        step.failure = { ...e, kind: "failure", key, retryAt: e.retry_at };
        this.items.push(step.failure);
        if (e.retry_at) this.retry = step.failure;
        break;
      }
      case "call.started":
        this.call(e.call, seq, { status: "running" });
        break;
      case "call.requeued":
        this.call(e.call, seq, { status: "pending" });
        break;
      case "call.cancelling":
        this.call(e.call, seq, { cancelling: true });
        break;
      case "call.delegated":
        this.call(e.call, seq, { status: "running", child: e.session, label: e.label });
        break;
      case "call.detached":
        this.call(e.call, seq, { tool: e.tool, status: "running", detached: true });
        break;
      case "call.finished":
        this.call(e.call, seq, { tool: e.tool, status: e.status, check: e.check, note: e.note, output: e.output, files: e.files, survivors: e.survivors });
        break;
      case "background.ended": {
        const item: BackgroundItem = { ...e, kind: "background", key };
        this.background.set(e.call, item);
        this.items.push(item);
        break;
      }
      case "question.closed":
        if (e.skipped) this.items.push({ kind: "skipped", key, seq });
        break;
      case "compaction.requested":
        if (!this.compaction) this.compact({ ...e, kind: "compaction", key });
        break;
      case "compaction.started":
      case "compaction.finished":
      case "compaction.failed":
        this.compact({ ...e, kind: "compaction", key });
        break;
      case "history.redacted": {
        const message = this.items.find((i): i is UserItem => i.kind === "user" && i.id === e.id);
        if (message) message.redacted = true;
        this.items.push({ kind: "redaction", key, seq, message });
        break;
      }
    }
  }

  get compacting() {
    return this.compaction?.type === "compaction.started";
  }

  /** Each stage of a compaction takes the place of the one before. */
  private compact(item: CompactionItem) {
    if (this.compaction) this.items.splice(this.items.lastIndexOf(this.compaction), 1);
    this.items.push(item);
    this.compaction = item.type === "compaction.requested" || item.type === "compaction.started" ? item : undefined;
    if (item.type === "compaction.started") this.retry = undefined;
    if (item.type === "compaction.failed" && item.retry_at) this.retry = item;
  }

  private end(item: EndItem) {
    this.items.push(item);
    this.ending = item;
    this.stop = undefined;
  }

  private closeReply() {
    const last = this.turn?.steps.at(-1);
    if (last) last.reply.open = false;
  }

  private step({ turn, step, seq }: Place & { seq: number }): Step {
    if (this.turn?.turn !== turn) this.turn = { turn, steps: [] };
    const last = this.turn.steps.at(-1);
    if (last?.step === step) return last;
    this.closeReply();
    const reply: ReplyItem = { kind: "reply", key: `reply ${turn}.${step}`, seq, turn, step, open: true };
    const next = { step, reply, messages: [], calls: [] };
    this.turn.steps.push(next);
    this.items.push(reply);
    return next;
  }

  private call(id: string, seq: number, change: Partial<CallItem>): CallItem {
    let call = this.calls.get(id);
    if (!call) {
      call = { kind: "call", key: `call ${id}`, seq, id, tool: "", status: "pending" };
      this.calls.set(id, call);
      this.items.push(call);
    }
    return Object.assign(call, change);
  }
}
