import { signal } from "@preact/signals";
import type { Question } from "steerway";
import { grant } from "./grant";
import { Kept, KeptRecord } from "./kept";
import { type Attachment, type Letter, Outbox } from "./outbox";

/** The text in the message box. */
export interface Draft {
  text: string;
  /** Set while the box is for a side question, or for a message to send later. */
  purpose?: "aside" | "later";
  /** When to send it, as a datetime-local input has it. */
  time?: string;
}

/** New words for a pending message. */
export interface DraftEdit {
  text: string;
  /** The words that it started from, and the seq of the session that showed them. */
  was: string;
  seen: number;
  /** A new time for a scheduled message, as a datetime-local input has it. */
  time?: string;
}

/** What a person has put in a form's controls, by their paths. An untouched control has no entry. */
export type Entries = Record<string, string[] | undefined>;

/** An answer, a reason or a form's values. It has its question, which the view drops once that is closed. */
export interface DraftAnswer {
  question: Pick<Question, "kind" | "schema">;
  text: string;
  entries: Entries;
  /** The `fingerprint` of the answer that was last sent. */
  sent?: string;
}

/** Desk has all that a person has typed for one session and the server does not yet have. It survives a reload. */
export class Desk {
  readonly draft: Kept<Draft>;
  /** These are kept apart from the text, which then survives even if they are too large to keep. */
  readonly attachments: Kept<Attachment[]>;
  readonly edits: KeptRecord<DraftEdit>;
  readonly answers: KeptRecord<DraftAnswer>;
  readonly outbox: Outbox;
  readonly problem = signal("");

  constructor(session: string) {
    this.draft = new Kept<Draft>(`draft.${session}`, { text: "" });
    this.attachments = new Kept<Attachment[]>(`attachments.${session}`, []);
    this.edits = new KeptRecord(`edits.${session}`);
    this.answers = new KeptRecord(`answers.${session}`);
    this.outbox = new Outbox(session, (problem) => (this.problem.value = problem));
    grant.subscribe(() => (this.problem.value = ""));
  }

  get isStored() {
    return [this.draft, this.attachments, this.edits, this.answers, this.outbox.messages].every((kept) => kept.isStored.value);
  }

  edit(change: Partial<Draft>) {
    this.draft.value = { ...this.draft.value, ...change };
  }

  append(text: string, attachments: Attachment[] = []) {
    this.edit({ text: [this.draft.value.text, text].filter(Boolean).join("\n\n") });
    this.attachments.value = [...this.attachments.value, ...attachments];
  }

  sendDraft(how: Omit<Letter, "text" | "attachments">) {
    const [{ text }, attachments] = [this.draft.value, this.attachments.value];
    if (!text.trim() && attachments.length === 0) return;
    this.draft.clear();
    this.attachments.clear();
    this.problem.value = "";
    this.outbox.send({ ...how, text, attachments });
  }
}

const desks = new Map<string, Desk>();

/** A desk outlives its page, so a send that is under way still has somewhere to report. */
export function deskOf(session: string): Desk {
  const desk = desks.get(session) ?? new Desk(session);
  desks.set(session, desk);
  return desk;
}
