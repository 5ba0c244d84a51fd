import type { Content, Fields, Mode, Receipt, Status } from "../api/types";
import { may, resolvesQuestions } from "../state/grant";
import type { Thread } from "../state/thread";

export const modeNames: Record<Mode, string> = { steer: "Steer", followup: "Follow-up", inject: "Context" };

const statusNames: Record<Status, string> = {
  idle: "Idle",
  running: "Running",
  waiting: "Waiting for you",
  stopping: "Stopping",
  paused: "Paused",
};

export const statusName = (status: Status) => (status === "waiting" && !resolvesQuestions() ? "Waiting" : statusNames[status]);

/** A message with neither text nor parts is one that the token may not see: a subagent's task, or words that were taken back. */
export const labelOf = ({ text, parts }: Content, length = 200) => text?.slice(0, length) || (parts?.length ? "Image" : "Hidden message");

const outcomes: Record<string, string> = {
  interrupted: "stopped",
  blocked: "blocked by a hook",
  max_tokens: "reached the token limit",
  max_steps: "reached the step limit",
};

export const outcomeName = (outcome: string) => outcomes[outcome] ?? outcome;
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

export function waitOf(message: Receipt, thread: Thread): string {
  if (message.waiting_on === "model" && thread.compacting) return "Waiting for the compaction to finish";
  if (message.waiting_on === "model" && thread.retry) return "Waiting for the next attempt";
  if (message.waiting_on === "question" && !resolvesQuestions()) return "Waiting for someone to answer the open question";
  if (message.waiting_on === "resume" && !may("control")) return message.held ? "Held until it is released" : "Waiting for the session to be resumed";
  if (message.waiting_on === "resume" && message.held) return "Held until you resume or release it";
  return waits[message.waiting_on ?? ""] ?? "Waiting";
}

/** The one input that says most about a call. */
export function gistOf(input: Fields = {}): string {
  const telling = ["command", "pattern", "path", "task", "question", "title"].map((name) => input[name]);
  return [...telling, ...Object.values(input)].find((value) => typeof value === "string")?.slice(0, 200) ?? "";
}

export function ago(time: string): string {
  const minutes = Math.floor((Date.now() - Date.parse(time)) / 60_000);
  if (minutes < 1) return "now";
  if (minutes < 60) return `${minutes}m`;
  return minutes < 1440 ? `${Math.floor(minutes / 60)}h` : `${Math.floor(minutes / 1440)}d`;
}
