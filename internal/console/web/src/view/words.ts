import type { Outcome, Receipt, Status } from "steerway";
import { resolvesQuestions } from "../state/grant";
import type { View } from "../state/live";

// These are the page's labels, and what depends on its token. Sentences about what has happened come in the view.

export const modeNames: Record<Receipt["mode"], string> = { steer: "Steer", followup: "Follow-up", inject: "Context", notify: "Notification", aside: "Side question" };

const statusNames: Record<Status, string> = {
  idle: "Idle",
  running: "Running",
  waiting: "Waiting for you",
  stopping: "Stopping",
  paused: "Paused",
};

export const statusName = (status: Status) => (status === "waiting" && !resolvesQuestions() ? "Waiting" : statusNames[status]);

/** A message with neither text nor parts is one that the token may not see: a subagent's task, or words that were taken back. */
export const labelOf = ({ text, parts }: Receipt, length = 200) => text?.slice(0, length) || (parts?.length ? parts[0].name || "Image" : "Hidden message");

const outcomes: Partial<Record<Outcome, string>> = { completed: "completed", interrupted: "stopped", failed: "failed" };

export const outcomeName = (outcome: Outcome) => outcomes[outcome] ?? "ended early";
export const callStatusName = (status: string) => status.replaceAll("_", " ");
export const count = (n: number, noun: string) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

/** The view says that a message waits for the model. While no reply is under way, the page says why. */
export function waitOf(message: Receipt, { log, waits }: View): string | undefined {
  if (message.waiting_on === "model" && log.compacting) return "Waiting for the compaction to finish";
  if (message.waiting_on === "model" && log.turn?.retry_at) return "Waiting for the next attempt";
  return waits?.[message.id];
}

export function ago(time: string): string {
  const minutes = Math.floor((Date.now() - Date.parse(time)) / 60_000);
  if (minutes < 1) return "now";
  if (minutes < 60) return `${minutes}m`;
  return minutes < 1440 ? `${Math.floor(minutes / 60)}h` : `${Math.floor(minutes / 1440)}d`;
}
