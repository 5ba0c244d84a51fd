import type { Overview, SessionInfo } from "steerway";
import { count, statusName } from "./words";

/** A session's state in a word or two, with the status whose colour it takes. */
export interface SessionState {
  name: string;
  status: string;
}

export function stateOf({ status, outcome, held, attention, needs }: Overview & Pick<SessionInfo, "needs">): SessionState {
  if (status !== "running" && status !== "idle") return { name: statusName(status), status };
  if (outcome === "failed") return { name: "Failed", status: "failed" };
  // An overview does not name a paused subagent, but that is the only other reason for attention.
  if (needs === "resume" || (attention && !held)) return { name: "Subagent paused", status: "paused" };
  if (held) return { name: `${count(held, "message")} held`, status: "paused" };
  if (outcome && outcome !== "completed" && outcome !== "interrupted") return { name: "Ended early", status: "interrupted" };
  return { name: statusName(status), status };
}
