import { signal } from "@preact/signals";
import type { Question } from "steerway";
import { formOf, rowsOfEntries } from "./form";
import { grant } from "./grant";
import { Kept, KeptRecord, storedNames } from "./kept";
import { type Attachment, type Letter, Outbox, outgoingName } from "./outbox";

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
  /** The server has confirmed that answer. */
  accepted?: boolean;
}

export function textOfAnswer({ question, text, entries }: DraftAnswer): string {
  if (question.kind !== "form") return text;
  return rowsOfEntries(formOf(question.schema), entries).map((row) => row.join(": ")).join("\n");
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

  /** All the words that were typed here and have not reached the server. */
  get unsentText(): string {
    const texts = [
      ...this.outbox.messages.value.filter((m) => !m.accepted && m.aim !== "withdraw").map(({ text }) => text),
      ...this.edits.entries.map(([, { text, was }]) => (text === was ? "" : text)),
      ...this.answers.entries.map(([, answer]) => (answer.accepted ? "" : textOfAnswer(answer))),
      this.draft.value.text,
    ];
    return texts.filter(Boolean).join("\n\n");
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

const desks = signal<ReadonlyMap<string, Desk>>(new Map());

/** A desk outlives its page, so a send that is under way still has somewhere to report. */
export function deskOf(session: string): Desk {
  const known = desks.peek().get(session);
  if (known) return known;
  const desk = new Desk(session);
  desks.value = new Map(desks.peek()).set(session, desk);
  return desk;
}

/** Says that a session has a message which the server may lack, for a list in which that session is not the open one. */
export function unsentLabel(session: string): string | undefined {
  const messages = [...desks.value].flatMap(([id, desk]) => (id.split("~")[0] === session ? desk.outbox.messages.value : []));
  if (messages.some((m) => m.notSent)) return "Message not sent";
  return messages.some((m) => m.unconfirmed && !m.accepted) ? "Message not confirmed" : undefined;
}

// What was under way at a reload goes on, whichever session is open.
grant.subscribe((granted) => {
  for (const name of granted ? storedNames() : []) if (name.startsWith(outgoingName)) deskOf(name.slice(outgoingName.length));
});

// Closing the tab would lose such a message, which its sender may well take for sent.
addEventListener("beforeunload", (event) => [...desks.peek().values()].some((desk) => desk.outbox.isUnderWay) && event.preventDefault());
