import type { Message, Receipt, Session, SteerwayError } from "steerway";
import { delay, explain, hasCode, isRefusal, newClient, newID } from "./client";
import { grant } from "./grant";
import { Kept } from "./kept";
import type { View } from "./live";
import { sessionExists } from "./route";

const firstRetry = 500;
const longestRetry = 5000;
/** A try that has had no reply for so many milliseconds, and one more for each 50 bytes, is given up and made again. */
const patience = 10_000;

/** With a session's id, this names its outbox in storage. */
export const outgoingName = "outgoing.";

/** An image or a file, with its content in base64. */
export interface Attachment {
  id: string;
  name: string;
  media_type: string;
  data: string;
}

export const isImage = ({ media_type }: Attachment) => media_type.startsWith("image/");

export interface Letter {
  text: string;
  mode: Receipt["mode"];
  attachments?: Attachment[];
  urgent?: boolean;
  deliver_at?: string;
}

export interface Outgoing extends Letter {
  id: string;
  /** What is to become of it: a stop turns "send" into "hold", and a cancel turns either into "withdraw". */
  aim: "send" | "hold" | "withdraw";
  /** A try has begun, so the server may have it. */
  tried?: boolean;
  /** A try has ended without a reply. */
  unconfirmed?: boolean;
  /** Why the server does not have it. It then waits for the person. */
  notSent?: string;
  /** The seq of its receipt. It stays on show until the page has caught up with that. */
  accepted?: number;
}

const isUnderWay = (message: Outgoing) => !message.accepted && !message.notSent;

/** Whether the message opens a turn or joins one as soon as it arrives, which a stop must prevent. */
export const startsWork = ({ mode, deliver_at }: Letter) => (mode === "steer" || mode === "followup") && !deliver_at;

/** Whether the conversation or the pending list draws the message. An update can tell of a pending one a moment before that list has it. */
export function isDrawn({ log, inbox }: View, id: string): boolean {
  return inbox.some((m) => m.id === id) || log.asides.has(id) || (log.messages.get(id)?.state ?? "pending") !== "pending";
}

const stopped = "you pressed Stop before it arrived";

/**
 * Outbox has the messages that a person sent to one session and that its view does not show yet. It tries the first until
 * the server replies, always under the same id, so none is doubled and none overtakes another.
 */
export class Outbox {
  readonly messages: Kept<Outgoing[]>;
  /** False once the page has seen the session: a message must not bring back one that was deleted. */
  private mayCreate: Kept<boolean>;
  private readonly session: string;
  private readonly report: (problem: string) => void;
  private working = false;
  private attempt?: { id: string; connection: AbortController };

  constructor(session: string, report: (problem: string) => void) {
    this.session = session;
    this.report = report;
    this.messages = new Kept<Outgoing[]>(outgoingName + session, []);
    this.mayCreate = new Kept(`new.${session}`, false);
    grant.subscribe(() => void this.work());
  }

  get isUnderWay() {
    return this.messages.value.some(isUnderWay);
  }

  send(letter: Letter) {
    this.messages.value = [...this.messages.value, { ...letter, id: newID(), aim: "send" }];
    void this.work();
  }

  sendAgain(id: string) {
    this.update(id, { aim: "send", notSent: undefined, unconfirmed: false, tried: false });
    void this.work();
  }

  /** Cancels a message. One that the server may have is cancelled there too. */
  withdraw({ id, tried, notSent }: Outgoing) {
    if (!tried || notSent) return this.remove(id);
    this.update(id, { aim: "withdraw", accepted: undefined });
    void this.work();
  }

  /** Keeps the messages that a stop is about to overtake from starting the work again. */
  hold() {
    for (const { id, tried } of this.messages.value.filter((m) => !m.notSent && m.aim === "send" && startsWork(m))) {
      this.update(id, tried ? { aim: "hold", accepted: undefined } : { notSent: stopped });
    }
    void this.work();
  }

  /** Forgets the messages that the view now shows. */
  settle(view: View, isNew: boolean) {
    const { session, inbox } = view;
    // After a reload a deleted session looks new, and a message from before its deletion may still be under way.
    if (session || (isNew && !this.isUnderWay)) this.mayCreate.value = !session;
    for (const { id, aim, accepted = Infinity } of this.messages.value) {
      if (!isDrawn(view, id) && accepted > (session?.seq ?? 0)) continue;
      if (aim === "send" || (aim === "hold" && inbox.some((m) => m.id === id && m.held))) this.remove(id);
    }
  }

  private async work() {
    if (this.working) return;
    this.working = true;
    // While there is no grant, the token may be another person's.
    for (let wait = firstRetry; grant.peek(); ) {
      const message = this.messages.value.find(isUnderWay);
      if (!message) break;
      const isAnswered = await this.tryOnce(message);
      if (!isAnswered) await delay(wait);
      wait = isAnswered ? firstRetry : Math.min(wait * 2, longestRetry);
    }
    this.working = false;
  }

  /** Reports whether the message's fate is now known. */
  private async tryOnce(message: Outgoing): Promise<boolean> {
    const { id, aim, text, attachments = [], mode, urgent, deliver_at } = message;
    const connection = new AbortController();
    const bytes = attachments.reduce((sum, { data }) => sum + data.length, text.length);
    const timer = setTimeout(() => connection.abort(), patience + bytes / 50);
    this.attempt = { id, connection };
    this.update(id, { tried: true });
    try {
      const session = newClient(connection.signal).session(this.session);
      if (aim === "send") {
        const { seq } = await session.send({ id, mode, urgent, deliver_at, ...contentOf(text, attachments), create: this.mayCreate.value });
        // If its aim has changed meanwhile, the next try carries that out.
        if (this.find(id)?.aim === "send") this.update(id, { accepted: seq, attachments: [] });
      } else {
        await (aim === "hold" ? holdLate(session, id) : session.cancel(id));
        if (this.find(id)?.aim === aim) this.remove(id);
      }
      sessionExists(this.session);
    } catch (error) {
      if (isRefusal(error) && !hasCode(error, "unauthorized")) this.refused(message, error);
      else this.update(id, { unconfirmed: true });
      return !this.messages.value.some((m) => m.id === id && isUnderWay(m));
    } finally {
      clearTimeout(timer);
      this.attempt = undefined;
    }
    return true;
  }

  private refused({ id, aim }: Outgoing, error: unknown) {
    const isAbsent = aim === "send" || hasCode(error, "not_found");
    if (isAbsent && this.find(id)?.aim !== "withdraw") return this.update(id, { notSent: aim === "send" ? explain(error) : stopped });
    if (!isAbsent) {
      this.report(`The message had arrived, and could not be ${aim === "hold" ? "stopped" : "cancelled"}: ${explain(error)}`);
      sessionExists(this.session);
    }
    this.remove(id);
  }

  private find(id: string) {
    return this.messages.value.find((m) => m.id === id);
  }

  private update(id: string, change: Partial<Outgoing>) {
    this.messages.value = this.messages.value.map((m) => (m.id === id ? { ...m, ...change } : m));
  }

  private remove(id: string) {
    this.messages.value = this.messages.value.filter((m) => m.id !== id);
    // The next message need not wait for a reply that is no longer of use.
    if (this.attempt?.id === id) this.attempt.connection.abort();
  }
}

export function contentOf(text: string, attachments: Attachment[]): Pick<Message, "text" | "parts"> {
  const parts = [
    ...(text.trim() ? [{ type: "text", text }] : []),
    ...attachments.map((one) => ({ media_type: one.media_type, data: one.data, ...(isImage(one) ? { type: "image" } : { type: "file", name: one.name }) })),
  ];
  return attachments.length > 0 ? { parts } : { text };
}

/** Does to a message what the stop that overtook it would have done. It stops no turn but one that this message opened. */
async function holdLate(session: Session, id: string) {
  let receipt: Receipt | undefined = await session.receipt(id);
  try {
    if (receipt.state === "pending" && !receipt.held) await session.edit(id, { held: true });
  } catch (error) {
    if (!hasCode(error, "not_pending")) throw error;
    receipt = (error as SteerwayError).receipt;
  }
  if (receipt?.step !== 1 || receipt.outcome) return;
  await session.interrupt({ id: `stop-${id}`, turn: receipt.turn }).catch((error) => {
    if (!hasCode(error, "turn_mismatch")) throw error;
  });
}
