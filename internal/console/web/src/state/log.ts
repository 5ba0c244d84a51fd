import type { AsideView, CallView, DraftView, MessageView, NoteView, QuestionView, ReplyView, RewindView, StopView, TurnView, Update } from "steerway";

export type Place = { turn: number; step: number };
export const stepKey = ({ turn, step }: Place) => `${turn}.${step}`;

/** An item is a place in the conversation. One with an `id` shows the latest update of that subject. */
export type Item = { key: string; seq: number } & (
  | { kind: "message" | "redaction" | "reply" | "call" | "aside"; id: string }
  | { kind: "question"; question: QuestionView }
  | { kind: "note"; note: NoteView }
  | { kind: "rewind"; rewind: RewindView; items: Item[] }
  | { kind: "ending"; turn?: TurnView; stop?: StopView; held: number }
);
export type ItemOf<Kind> = Extract<Item, { kind: Kind }>;

/** Log keeps the latest update of each subject, and the order in which the page shows them. */
export class Log {
  readonly items: Item[] = [];
  readonly messages = new Map<string, MessageView>();
  readonly calls = new Map<string, CallView>();
  /** The replies by their `stepKey`. One that is still streaming is there with no value. */
  readonly replies = new Map<string, ReplyView | undefined>();
  /** The calls that a streaming reply has begun, by its `stepKey`. */
  readonly drafts = new Map<string, DraftView[]>();
  readonly closedQuestions = new Map<string, QuestionView>();
  readonly asides = new Map<string, AsideView>();
  /** The turns that are here from their start, and have neither changed a file nor delegated. */
  private readonly unchanging = new Set<number>();
  /** The pending messages that are held. An ending counts them, since the view of a failed turn does not name them. */
  private readonly held = new Set<string>();
  /** The open turn, or else the last. */
  turn?: TurnView;
  /** The latest ending, until another turn starts. */
  ending?: ItemOf<"ending">;
  /** The latest note about a compaction. */
  compaction?: ItemOf<"note">;

  add({ seq, message, text, draft, reply, call, question, turn, stop, note, aside, rewind }: Update) {
    if (message) {
      const { id, change } = message;
      this.messages.set(id, message);
      if (message.held) this.held.add(id);
      else this.held.delete(id);
      if (change === "delivered" || change === "rejected") this.items.push({ kind: "message", key: `message ${id}`, seq, id });
      if (change === "redacted") this.items.push({ kind: "redaction", key: `redaction ${seq}`, seq, id });
    }
    const step = reply ?? draft ?? (text?.call || text?.kind === "answer" ? undefined : text);
    if (step) {
      const id = stepKey(step);
      if (!this.replies.has(id)) this.items.push({ kind: "reply", key: `reply ${id}`, seq, id });
      this.replies.set(id, reply);
      if (draft) this.drafts.set(id, [...(this.drafts.get(id) ?? []).filter(({ index }) => index !== draft.index), draft].sort((a, b) => a.index - b.index));
      if (reply) this.drafts.delete(id);
    }
    if (call) {
      if (!this.calls.has(call.id)) this.items.push({ kind: "call", key: `call ${call.id}`, seq, id: call.id });
      this.calls.set(call.id, call);
      if (call.files?.length || call.subagent) this.unchanging.delete(call.turn);
    }
    if (turn?.change === "started") this.unchanging.add(turn.turn);
    if (aside) {
      if (!this.asides.has(aside.id)) this.items.push({ kind: "aside", key: `aside ${aside.id}`, seq, id: aside.id });
      this.asides.set(aside.id, aside);
    }
    if (rewind) {
      const items = this.items.splice(this.items.findLastIndex((item) => item.seq < rewind.from) + 1);
      this.items.push({ kind: "rewind", key: `rewind ${seq}`, seq, rewind, items });
      this.ending = undefined;
      if (this.compaction && items.includes(this.compaction)) this.compaction = undefined;
    }
    if (question?.resolution) {
      this.closedQuestions.set(question.id, question);
      // The call's card already says that it was stopped.
      if (question.resolution !== "withdrawn") this.items.push({ kind: "question", key: `question ${seq}`, seq, question });
    }
    if (note) this.addNote({ kind: "note", key: `note ${seq}`, seq, note });
    if (turn) [this.turn, this.ending] = [turn, undefined];
    if (turn?.outcome || (stop && !stop.turn)) {
      const cause = stop ?? turn?.stop;
      this.ending = { kind: "ending", key: `ending ${seq}`, seq, turn, stop: cause, held: cause ? (cause.held?.length ?? 0) : this.held.size };
      this.items.push(this.ending);
    }
  }

  mayHaveChangedFiles(turn: number) {
    return !this.unchanging.has(turn);
  }

  get compacting() {
    return this.compaction?.note.topic === "compaction.started";
  }

  /** A note that a compaction is asked for, or runs, gives way to the next note about it. */
  private addNote(item: ItemOf<"note">) {
    if (item.note.topic.startsWith("compaction.")) {
      if (this.compacting && item.note.topic === "compaction.requested") return;
      if (this.compaction && (this.compacting || this.compaction.note.topic === "compaction.requested")) this.items.splice(this.items.lastIndexOf(this.compaction), 1);
      this.compaction = item;
    }
    this.items.push(item);
  }
}
