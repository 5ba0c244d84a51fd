import type { Outcome, Receipt, Status } from "steerway";
import { may, resolvesQuestions } from "../state/grant";
import type { Log } from "../state/log";

// These are the page's labels, and what depends on its token. Sentences about what has happened come in the view.

export const modeNames: Record<Receipt["mode"], string> = { steer: "Steer", followup: "Follow-up", inject: "Context" };

const statusNames: Record<Status, string> = {
  idle: "Idle",
  running: "Running",
  waiting: "Waiting for you",
  stopping: "Stopping",
  paused: "Paused",
};

export const statusName = (status: Status) => (status === "waiting" && !resolvesQuestions() ? "Waiting" : statusNames[status]);

/** A message with neither text nor parts is one that the token may not see: a subagent's task, or words that were taken back. */
export const labelOf = ({ text, parts }: Receipt, length = 200) => text?.slice(0, length) || (parts?.length ? "Image" : "Hidden message");

const outcomes: Partial<Record<Outcome, string>> = { completed: "completed", interrupted: "stopped", failed: "failed" };

export const outcomeName = (outcome: Outcome) => outcomes[outcome] ?? "ended early";
export const callStatusName = (status: string) => status.replaceAll("_", " ");
export const count = (n: number, noun: string) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

const waits: Record<string, string> = {
  model: "Waiting for the model to finish its reply",
  tool: "Waiting for the running tool to finish",
  question: "Waiting for your answer to the open question",
  turn: "Waiting for its own turn, after the work ahead of it",
  stop: "Waiting for the stopped turn to clean up",
  resume: "Waiting for you to resume the session",
  wake: "Waiting for the next turn; it starts nothing by itself",
  worker: "Waiting for a worker to pick it up",
};

export function waitOf(message: Receipt, log: Log): string {
  if (message.waiting_on === "model" && log.compacting) return "Waiting for the compaction to finish";
  if (message.waiting_on === "model" && log.turn?.retry_at) return "Waiting for the next attempt";
  if (message.waiting_on === "question" && !resolvesQuestions()) return "Waiting for someone to answer the open question";
  if (message.waiting_on === "resume" && !may("control")) return message.held ? "Held until it is released" : "Waiting for the session to be resumed";
  if (message.waiting_on === "resume" && message.held) return "Held until you resume or release it";
  return waits[message.waiting_on ?? ""] ?? "Waiting";
}

export function ago(time: string): string {
  const minutes = Math.floor((Date.now() - Date.parse(time)) / 60_000);
  if (minutes < 1) return "now";
  if (minutes < 60) return `${minutes}m`;
  return minutes < 1440 ? `${Math.floor(minutes / 60)}h` : `${Math.floor(minutes / 1440)}d`;
}
