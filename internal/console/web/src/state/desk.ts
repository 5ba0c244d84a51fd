import { signal } from "@preact/signals";
import { client, explain, hasCode, isRefusal, newID } from "./client";
import type { Receipt } from "steerway";
import { sessionExists } from "./route";

export interface Picture {
  id: string;
  media_type: string;
  data: string;
}

export interface Draft {
  text: string;
  images: Picture[];
  /** The id of a send that may have arrived. Sending the same draft again reuses it. */
  id?: string;
}

export interface Outgoing extends Draft {
  id: string;
  mode: Receipt["mode"];
  urgent: boolean;
  failed?: boolean;
  /** The seq of its receipt. It stays on show until the page has caught up with that. */
  accepted?: number;
}

const blank: Draft = { text: "", images: [] };
const isBlank = (draft: Draft) => !draft.text.trim() && draft.images.length === 0;

/** What a person has written for one session and the server does not yet have. It survives a reload. */
export class Desk {
  readonly draft = signal(blank);
  readonly outgoing = signal<Outgoing[]>([]);
  readonly problem = signal("");
  /** False once the page has seen the session: a message must not bring back one that was deleted. */
  mayCreate = true;

  private readonly session: string;
  private readonly key: string;
  private sends = Promise.resolve();

  constructor(session: string) {
    this.session = session;
    this.key = `steerway.draft.${session}`;
    const saved: { draft: Draft; outgoing: Outgoing[] } | null = JSON.parse(sessionStorage.getItem(this.key) ?? "null");
    if (!saved) return;
    this.draft.value = saved.draft;
    this.outgoing.value = saved.outgoing;
    for (const message of saved.outgoing) this.post(message);
  }

  edit(change: Partial<Draft>) {
    this.draft.value = { ...this.draft.value, id: undefined, ...change };
    this.save();
  }

  append(text: string) {
    this.edit({ text: [this.draft.value.text, text].filter(Boolean).join("\n\n") });
  }

  sendDraft(mode: Receipt["mode"], urgent = false) {
    const draft = this.draft.value;
    if (isBlank(draft)) return;
    this.draft.value = blank;
    this.send(draft, mode, urgent);
  }

  send(draft: Draft, mode: Receipt["mode"], urgent = false) {
    const { text, images, id = newID() } = draft;
    const message = { id, text, images, mode, urgent };
    this.outgoing.value = [...this.outgoing.value, message];
    this.post(message);
  }

  /** Sends in the order of typing. */
  post(message: Outgoing) {
    this.problem.value = "";
    this.update(message.id, { failed: false });
    this.afterSends(() => this.deliver(message));
  }

  afterSends(action: () => Promise<void> | void) {
    this.sends = this.sends.then(action);
  }

  forget(gone: (message: Outgoing) => boolean) {
    if (!this.outgoing.value.some(gone)) return;
    this.outgoing.value = this.outgoing.value.filter((m) => !gone(m));
    this.save();
  }

  private async deliver(message: Outgoing) {
    const { id, text, images, mode, urgent } = message;
    const parts = [
      ...(text.trim() ? [{ type: "text", text }] : []),
      ...images.map(({ media_type, data }) => ({ type: "image", media_type, data })),
    ];
    try {
      const body = { id, mode, urgent, create: this.mayCreate, ...(images.length > 0 ? { parts } : { text }) };
      const receipt = await client.peek().session(this.session).send(body);
      this.update(id, { accepted: receipt.seq });
    } catch (error) {
      // A conflict means that an earlier try arrived, under another mode.
      if (!hasCode(error, "id_conflict")) return this.fail(message, error);
      this.forget((m) => m.id === id);
    }
    sessionExists(this.session);
  }

  private fail(message: Outgoing, error: unknown) {
    const certain = isRefusal(error);
    this.problem.value = certain
      ? `Not sent: ${explain(error)}`
      : `The message may not have arrived: ${explain(error)}. Sending it again cannot double it.`;
    if (!isBlank(this.draft.value)) return this.update(message.id, { failed: true });
    this.forget((m) => m.id === message.id);
    this.edit({ id: message.id, text: message.text, images: message.images });
  }

  private update(id: string, change: Partial<Outgoing>) {
    this.outgoing.value = this.outgoing.value.map((m) => (m.id === id ? { ...m, ...change } : m));
    this.save();
  }

  private save() {
    const draft = this.draft.value;
    const outgoing = this.outgoing.value.filter((m) => !m.accepted);
    sessionStorage.removeItem(this.key);
    if (isBlank(draft) && outgoing.length === 0) return;
    try {
      sessionStorage.setItem(this.key, JSON.stringify({ draft, outgoing }));
    } catch {
      this.problem.value = "This draft is too large for the browser to keep. You can send it, but a reload would lose it.";
    }
  }
}

const desks = new Map<string, Desk>();

/** A desk outlives its page, so a send that is under way still has somewhere to report. */
export function deskOf(session: string): Desk {
  const desk = desks.get(session) ?? new Desk(session);
  desks.set(session, desk);
  return desk;
}
