import type { BodyOf, Lease } from "./lease.js";

type Source = Pick<BodyOf<"/v1/leases/{lease}/steps/{step}/delta">, "kind" | "call" | "tool" | "index" | "effect">;

/** The most characters in one request. */
const maxDelta = 2 ** 18;

/** Shows growing text to a session's watchers: one request at a time, with what gathered meanwhile. */
export class Deltas {
  text = "";
  readonly #post: (delta: { text: string; offset: number }) => Promise<unknown>;
  #unsent = "";
  #offset = 0;
  #sending?: Promise<void>;
  #closed = false;

  constructor(lease: Lease, step: number, source: Source) {
    this.#post = (delta) => lease.post(["steps", step, "delta"], { ...source, ...delta });
  }

  /** Sends an empty piece, which tells the server that the text has begun. Call it before any write. */
  announce(): void {
    const send = () => this.#send();
    this.#sending = this.#post({ text: "", offset: 0 }).then(send, send);
  }

  write(text: string): void {
    if (this.#closed || !text) return;
    this.text += text;
    this.#unsent += text;
    this.#sending ??= Promise.resolve().then(() => this.#send());
  }

  /** Resolves once what was written has been sent. Later writes are dropped. */
  async close(): Promise<void> {
    this.#closed = true;
    await this.#sending;
  }

  async #send(): Promise<void> {
    for (;;) {
      // The first half of a character waits for its second.
      const text = this.#unsent.slice(0, maxDelta).replace(/[\ud800-\udbff]$/, "");
      if (!text) break;
      this.#unsent = this.#unsent.slice(text.length);
      // A refused delta loses nothing: the log gets the whole text with the reply or the result.
      await this.#post({ text, offset: this.#offset }).catch(() => {});
      this.#offset += new TextEncoder().encode(text).length;
    }
    this.#sending = undefined;
  }
}
