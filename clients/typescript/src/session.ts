import { SteerwayError } from "./errors.js";
import { followEvents } from "./events.js";
import { type Http, longPoll, type Request } from "./http.js";
import { sleep } from "./signals.js";
import type { Answer, Edit, Fork, Frame, Message, Receipt, Report, Result, Rewind, RewindReport, SessionEvent, SessionInfo, Settings, Stop, Transcript, TurnChanges, TurnInfo } from "./types.js";
import { followView, type ViewOptions } from "./view.js";
import { type Loop, type Run, type RunOptions, runSession } from "./worker.js";

/** One conversation. Get it from `Client.session`. */
export class Session {
  readonly id: string;
  readonly #http: Http;

  /** @internal */
  constructor(http: Http, id: string) {
    this.#http = http;
    this.id = id;
  }

  /**
   * Resolves once the message is on disk, and creates the session if need be. A message with no `id`
   * is given one here, so that it is stored once however often it is tried. `delay` and `debounce` are in seconds.
   */
  async send(message: string | Message): Promise<Receipt> {
    const body: Message = typeof message === "string" ? { text: message } : message;
    checkTimes(body);
    const id = body.id || newId();
    return this.#request("POST", ["messages"], { body: { ...body, id }, id });
  }

  /** The model sees it at the next boundary. */
  steer(text: string): Promise<Receipt> {
    return this.send({ text, mode: "steer" });
  }

  /** It gets a turn of its own, after the present one. */
  followup(text: string): Promise<Receipt> {
    return this.send({ text, mode: "followup" });
  }

  /** Like a steer, but it starts no turn. */
  inject(text: string): Promise<Receipt> {
    return this.send({ text, mode: "inject" });
  }

  /**
   * Asks a side question, which changes nothing for the turn and never enters history. `wait` gives
   * the receipt with its `answer`, which streams as `aside.delta` events.
   */
  aside(text: string): Promise<Receipt> {
    return this.send({ text, mode: "aside" });
  }

  /**
   * Sends news from a machine to a session that exists. The model gets it as quoted data, not as a
   * user's words. Use the id of the event that you pass on as `id`, so that its repeats are harmless.
   */
  notify(text: string, { id, sender }: Pick<Message, "id" | "sender"> = {}): Promise<Receipt> {
    return this.send({ text, mode: "notify", id, sender });
  }

  /**
   * Gives the deferred call with this `key` its result, which the model gets once, as a notify.
   * Repeating it is harmless. Another result for the same call is `already_answered`.
   */
  complete(result: Result): Promise<Receipt> {
    return this.#request("POST", ["results"], { body: result });
  }

  receipt(id: string): Promise<Receipt> {
    return this.#request("GET", ["messages", id]);
  }

  /** Resolves once the message is that far, or needs a person: it is held, the session is paused or a question is open. */
  async wait(id: string, { until = "done", signal }: { until?: "delivered" | "done"; signal?: AbortSignal } = {}): Promise<Receipt> {
    const request: Request = { method: "GET", path: ["sessions", this.id, "messages", id], query: { wait: until, timeout: longPoll }, signal };
    for (;;) {
      const { value, headers } = await this.#http.jsonAndHeaders<Receipt>(request);
      if (headers.get("Steerway-Wait") !== "timeout") return value;
      await sleep(100, signal); // a server that is shutting down answers at once
    }
  }

  /**
   * Changes a pending message. If it is too late, the error is `not_pending`. With `seen`, the `seq` of the session
   * when the new text was begun, it is `edit_conflict` if someone has reworded the message since. Both have the receipt.
   */
  async edit(id: string, edit: Edit): Promise<Receipt> {
    checkTimes(edit);
    return this.#request("PATCH", ["messages", id], { body: edit, once: true });
  }

  /** Withdraws a pending message. */
  cancel(id: string): Promise<Receipt> {
    return this.#request("DELETE", ["messages", id]);
  }

  /** Gives the model a placeholder for a message from now on. */
  redact(id: string): Promise<Receipt> {
    return this.#request("POST", ["messages", id, "redact"]);
  }

  /** Stops the open turn and all background work, and resolves once they have ended. A retry never stops a later turn. */
  interrupt(stop: Stop = {}): Promise<Report> {
    const id = stop.id || newId();
    return this.#request("POST", ["interrupt"], { body: { ...stop, id }, id });
  }

  /**
   * Takes the conversation back to just before the delivered message `before`, once, after stopping an open turn.
   * `files` also puts back what the file tools have changed since, and `message` runs next. The report's `stands`
   * lists the calls whose effects remain.
   */
  async rewind(rewind: Rewind): Promise<RewindReport> {
    checkTimes(rewind.message ?? {});
    const id = rewind.id || newId();
    return this.#request("POST", ["rewind"], { body: { ...rewind, id }, id });
  }

  /** Makes the session `id` with this one's settings and history, up to the message `before` or the last ended turn. */
  fork(fork: Fork): Promise<SessionInfo> {
    return this.#request("POST", ["fork"], { body: fork });
  }

  pause(): Promise<SessionInfo> {
    return this.#request("POST", ["pause"]);
  }

  /** Lifts a pause and releases held messages. */
  resume(): Promise<SessionInfo> {
    return this.#request("POST", ["resume"], { once: true });
  }

  /** Opens a turn on history as it stands, once, after one that failed or reached a limit. */
  retry(options: { id?: string } = {}): Promise<SessionInfo> {
    const id = options.id || newId();
    return this.#request("POST", ["retry"], { body: { id }, id });
  }

  /**
   * The model reads an approval's `reason`. `seen` is the `seq` of the session as the person saw it: the
   * approved call is skipped if a later steer from someone else is unread. `always` also approves later
   * calls with the same input, if the question has `offers_always`, and so trusts whatever that input comes to run.
   */
  answer(question: string, answer: Answer): Promise<SessionInfo> {
    return this.#request("POST", ["questions", question, "answer"], { body: answer });
  }

  dismiss(question: string, { sender }: { sender?: string } = {}): Promise<SessionInfo> {
    return this.#request("POST", ["questions", question, "dismiss"], { body: { sender } });
  }

  /** Ends the standing approval with this id. `info` lists them under `approvals`. */
  clearApproval(id: string): Promise<SessionInfo> {
    return this.#request("DELETE", ["approvals", id], { once: true });
  }

  /** Ends every standing approval. */
  clearApprovals(): Promise<SessionInfo> {
    return this.#request("DELETE", ["approvals"], { once: true });
  }

  /** Stops one call, its background work, or a delegation, or gives up on a deferred call; the turn carries on. */
  cancelCall(call: string): Promise<SessionInfo> {
    return this.#request("POST", ["calls", call, "cancel"], { once: true });
  }

  compact(): Promise<SessionInfo> {
    return this.#request("POST", ["compact"], { once: true });
  }

  /** Creates the session, or merges these settings into its own. An empty string removes one. `history` starts a new session with a conversation from elsewhere. */
  configure(settings: Settings): Promise<SessionInfo> {
    return this.#request("PUT", [], { body: settings });
  }

  delete(): Promise<void> {
    return this.#request("DELETE", [], { once: true });
  }

  /** Its status, inbox and open questions. */
  info(): Promise<SessionInfo> {
    return this.#request("GET", []);
  }

  /** The conversation as the AI SDK's `UIMessage`s, for a page on `useChat`. It is empty if the session does not exist. */
  async chatMessages<UIMessage = unknown>({ signal }: { signal?: AbortSignal } = {}): Promise<UIMessage[]> {
    return (await this.#http.json<{ messages: UIMessage[] }>({ method: "GET", root: "ai-sdk", path: [this.id, "messages"], signal })).messages;
  }

  turn(number: number): Promise<TurnInfo> {
    return this.#request("GET", ["turns", number]);
  }

  /** What the file tools did in a turn, subagents included, as one diff for each file. */
  diff(turn: number): Promise<TurnChanges> {
    return this.#request("GET", ["turns", turn, "changes"]);
  }

  /** The latest page, or the one `before` a page's `next`. */
  transcript(query: { limit?: number; before?: number } = {}): Promise<Transcript> {
    return this.#request("GET", ["transcript"], { query });
  }

  /** The image or file that a message's part names by its digest. */
  async image(digest: string): Promise<Blob> {
    const { response, body } = await this.#http.whole({ method: "GET", path: ["sessions", this.id, "blobs", digest] });
    return new Blob([body], { type: response.headers.get("Content-Type") ?? "" });
  }

  /** A file's content before or after a change, by the digest that a `file.saved` event gives. */
  async savedFile(digest: string): Promise<Blob> {
    const { body } = await this.#http.whole({ method: "GET", path: ["sessions", this.id, "files", digest] });
    return new Blob([body]);
  }

  /**
   * Yields what a person sees of the session, as frames of updates, and then follows it. Once connected
   * it reconnects for as long as it takes, from the last cursor, so nothing is missed or repeated.
   * It ends on `break`, `signal` or `until`, and throws a refusal, as when the session is deleted.
   */
  view(options: ViewOptions = {}): AsyncGenerator<Frame, void> {
    return followView(this.#http, this.id, options);
  }

  /**
   * Yields the stored events later than `after`, then new ones, with deltas between them. Once
   * connected it reconnects for as long as it takes, and no event is missed, nor any text doubled.
   * It ends on `break` or `signal`, and throws a refusal, as when the session is deleted.
   */
  events({ after = 0, signal }: { after?: number; signal?: AbortSignal } = {}): AsyncGenerator<SessionEvent, void> {
    return followEvents(this.#http, this.id, after, signal);
  }

  /**
   * Sends `message`, if there is one, and runs the session's turns here, with `loop`. Resolves once
   * the message's turn has ended, or the session is idle, paused or waiting on a person. While
   * another worker has the turn, it waits. If `loop` throws, the turn fails and so does this.
   */
  run<T>(loop: Loop<T>, options: RunOptions = {}): Promise<Run<T>> {
    return runSession(this.#http, this, loop, options);
  }

  #request<T>(method: Request["method"], path: Request["path"], more?: Partial<Request>): Promise<T> {
    return this.#http.json({ method, path: ["sessions", this.id, ...path], ...more });
  }
}

/** JSON turns NaN, Infinity and an invalid Date into null, with which the message would be delivered at once. */
function checkTimes({ deliver_at, delay, debounce }: Pick<Message, "deliver_at" | "delay" | "debounce">): void {
  for (const [name, value] of Object.entries({ deliver_at, delay, debounce })) {
    if (value != null && JSON.stringify(value) === "null") {
      throw new SteerwayError("invalid", `${name} is ${value}; give ${name === "deliver_at" ? "a valid date" : "a number of seconds"}`);
    }
  }
}

/** `crypto.randomUUID` is missing from pages served over plain HTTP. */
function newId(): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(12)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}
