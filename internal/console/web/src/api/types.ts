// The JSON of package event, as far as the console reads it.

export type Mode = "followup" | "steer" | "inject";
export type Status = "idle" | "running" | "waiting" | "stopping" | "paused";
export type Fields = Record<string, unknown>;

export type Scope = "read" | "inspect" | "send" | "control" | "answer" | "approve" | "work";

export interface Grant {
  /** Empty for the server's own token. */
  name: string;
  prefix: string;
  scopes: Scope[];
  expires?: string;
}

export interface Content {
  text?: string;
  parts?: { type: string; digest?: string }[];
}

/** Where a subagent's message came from. A message that was sent to the session itself has neither field. */
export interface Origin {
  original?: { session: string; id: string };
  author?: string;
}

export interface Receipt extends Content, Origin {
  id: string;
  seq: number;
  mode: Mode;
  state: string;
  sender?: string;
  held?: boolean;
  urgent?: boolean;
  waiting_on?: string;
}

export interface Schema {
  type?: string | string[];
  title?: string;
  description?: string;
  default?: unknown;
  enum?: unknown[];
  const?: unknown;
  oneOf?: Schema[];
  items?: Schema;
  properties?: Record<string, Schema>;
  required?: string[];
}

export interface Question {
  id: string;
  kind: string;
  session: string;
  call: string;
  tool: string;
  input?: Fields;
  text?: string;
  schema?: Schema;
  offers_always?: boolean;
  steers?: WaitingSteer[];
}

/** An unread steer that stands against an approval. */
export interface WaitingSteer {
  session: string;
  id: string;
  text: string;
  sender?: string;
  author?: string;
  /** 0 if it was sent to a subagent, where alone an approval can override it. */
  seq: number;
}

export interface Summary {
  id: string;
  agent: string;
  title?: string;
  status: Status;
  turn: number;
  seq: number;
  updated: string;
}

export interface Session extends Summary {
  parent?: string;
  closed?: boolean;
  compacting?: boolean;
  inbox?: Receipt[];
  questions?: Question[];
  background?: { id: string; tool: string; input?: Fields; stopping?: boolean }[];
  delegations?: { id: string; session: string; label: string; status: string }[];
}

export interface Usage {
  input: number;
  output: number;
  cached: number;
}

export interface Call {
  id: string;
  tool: string;
  input?: Fields;
  malformed?: string;
}

export interface CallReport {
  id: string;
  tool: string;
  status: string;
  check?: boolean;
  calls?: CallReport[];
  cancelled?: string[];
  /** Marks a line about the call's background work, and not the call itself. */
  background?: boolean;
  survivors?: string[];
}

export interface Place {
  turn: number;
  step: number;
}

export interface Delta extends Place {
  type: "delta";
  kind: string;
  call?: string;
  offset: number;
  text?: string;
}

export interface CallDelta extends Place {
  type: "call.delta";
  index: number;
  tool: string;
  offset: number;
  input?: string;
}

export interface Ending {
  turn: number;
  outcome: string;
  reason?: string;
  usage?: Usage;
  calls?: CallReport[];
}

export interface FileChange {
  path: string;
  change: string;
  diff?: string;
}

export interface Result {
  status: string;
  check?: boolean;
  note?: string;
  output?: string;
  files?: FileChange[];
  survivors?: string[];
}

export type Stored = { seq: number } & (
  | { type: "session.created" }
  | ({ type: "inbox.accepted" | "inbox.reworded"; id: string } & Content)
  | { type: "inbox.cancelled"; id: string }
  | { type: "inbox.rejected"; id: string; reason: string }
  | ({ type: "inbox.delivered"; id: string; mode: Mode; sender?: string } & Place & Content & Origin)
  | { type: "stop.requested"; turn?: number; held?: string[]; cancelled?: string[]; background?: string[] }
  | { type: "turn.started"; turn: number }
  | { type: "lease.taken" | "lease.ended" }
  | ({ type: "turn.ended" } & Ending)
  | ({ type: "step.started" } & Place)
  | ({ type: "step.replied"; text?: string; reasoning?: string; calls?: Call[]; cut?: string; begun?: string[] } & Place)
  | ({ type: "step.failed"; reason: string; retry_at?: string; overflow?: boolean } & Place)
  | { type: "call.started" | "call.requeued" | "call.cancelling"; call: string }
  | { type: "call.delegated"; call: string; session: string; label: string }
  | { type: "call.detached"; call: string; tool: string }
  | ({ type: "call.finished" | "background.ended"; call: string; tool: string } & Result)
  | { type: "question.closed"; skipped?: boolean }
  | { type: "compaction.requested" | "compaction.started" }
  | { type: "compaction.finished"; summary?: string; tokens: number; kept?: unknown[] }
  | { type: "compaction.failed"; reason: string; again?: boolean; retry_at?: string }
  | { type: "history.redacted"; id: string }
);
