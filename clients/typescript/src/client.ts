import { type ChangeOptions, followChanges } from "./changes.js";
import { type ClientOptions, Http } from "./http.js";
import { Session } from "./session.js";
import type { AgentInfo, Change, Checkpoint, Grant, QuestionPage, QuestionQuery, Revocation, SessionPage, SessionQuery, Token, TokenRequest } from "./types.js";
import { type Loop, type ServeOptions, serveTurns } from "./worker.js";

/** A client of one server. Making one sends nothing, and it needs no closing. */
export class Client {
  readonly #http: Http;

  constructor(options: ClientOptions) {
    this.#http = new Http(options);
  }

  /** Names a session, which need not exist yet. */
  session(id: string): Session {
    return new Session(this.#http, id);
  }

  /**
   * One page of root sessions. Pass its `next` as `after` for the following one. `attention` keeps
   * those that a person should look at, and `q` those with its words in their title or id.
   */
  sessions(query: SessionQuery = {}): Promise<SessionPage> {
    return this.#http.json({ method: "GET", path: ["sessions"], query });
  }

  /** One page of all sessions' open questions, oldest first. Pass its `next` as `after` for the following one. */
  questions({ kinds, ...query }: QuestionQuery = {}): Promise<QuestionPage> {
    return this.#http.json({ method: "GET", path: ["questions"], query: { ...query, kinds: kinds?.toString() } });
  }

  /**
   * Yields the changes of all sessions. The first item, and others now and then, are checkpoints that
   * have only a cursor. Once connected it reconnects for as long as it takes, so nothing is missed or
   * repeated. It ends on `break` or `signal`, and throws a refusal, such as `cursor_expired`.
   */
  changes(options: ChangeOptions = {}): AsyncGenerator<Change | Checkpoint, void> {
    return followChanges(this.#http, options);
  }

  /** The agents that a session can be given, the default first. */
  async agents(): Promise<AgentInfo[]> {
    return (await this.#http.json<{ agents: AgentInfo[] }>({ method: "GET", path: ["agents"] })).agents;
  }

  /** Makes a narrower token from the server's own, as for a page. */
  createToken(request: TokenRequest): Promise<Token> {
    return this.#http.json({ method: "POST", path: ["tokens"], body: request });
  }

  /** Ends the tokens made so far with this name, or those of them whose prefix begins with `prefix`. */
  revokeTokens(revocation: Revocation): Promise<void> {
    return this.#http.json({ method: "POST", path: ["tokens", "revoke"], body: revocation });
  }

  /** What this client's token may do. */
  grant(): Promise<Grant> {
    return this.#http.json({ method: "GET", path: ["tokens", "self"] });
  }

  /**
   * Runs `loop` for each turn of these agents, whoever started it, until `signal` is aborted. It
   * outlasts a loop that throws and a server that is down, and rejects if the server refuses it.
   */
  serve(loop: Loop, options: ServeOptions = {}): Promise<void> {
    return serveTurns(this.#http, loop, options);
  }
}
