import { signal } from "@preact/signals";
import type { Receipt, Status, Update } from "steerway";
import { client } from "./client";

/** How long one of several subagents keeps the connection. */
const visitTime = 700;
const retryGap = 2000;
const recentEvents = 30;

/** What a subagent is doing, as its own view shows it. */
export interface Activity {
  /** The call that it is writing or running, or else its last. */
  call?: { tool: string; gist?: string; stage: "writing" | "running" | "last" };
  status?: Status;
  /** Its work rests under a pause: its own, or that of a subagent of its own. */
  needsResume?: boolean;
  hasUnreadSteer?: boolean;
}

/** The activities of the open session's running subagents, by their session. */
export const activities = signal<Record<string, Activity>>({});

/** Follows subagents until the returned function is called. A browser has only six connections to a host, so they take turns on one. */
export function followSubagents(sessions: string[]): () => void {
  const cursors = new Map<string, string>();
  let connection: AbortController | undefined;
  const visitEach = async (signal: AbortSignal) => {
    for (let i = 0; !signal.aborted; i = (i + 1) % sessions.length) {
      const session = sessions[i];
      const visit = new AbortController();
      let isFirstFrame = true;
      try {
        const frames = client.peek().session(session).view({ after: cursors.get(session), last: recentEvents, signal: AbortSignal.any([signal, visit.signal]) });
        for await (const { cursor, updates } of frames) {
          if (isFirstFrame && sessions.length > 1) setTimeout(() => visit.abort(), visitTime);
          isFirstFrame = false;
          cursors.set(session, cursor);
          const before = activities.peek()[session] ?? {};
          const after = updates.reduce(advance, before);
          if (after !== before) activities.value = { ...activities.peek(), [session]: after };
        }
      } catch {
        // The parent's own view reports whatever keeps the page from the server.
        await new Promise((resolve) => setTimeout(resolve, retryGap));
      }
    }
  };
  const followWhileVisible = () => {
    connection?.abort();
    connection = new AbortController();
    if (!document.hidden && sessions.length > 0) void visitEach(connection.signal);
  };
  document.addEventListener("visibilitychange", followWhileVisible);
  followWhileVisible();
  return () => {
    document.removeEventListener("visibilitychange", followWhileVisible);
    connection?.abort();
    activities.value = {};
  };
}

/** Whether a pending message is a steer that the next step reads: a copy of one, or one that was sent straight to the subagent. */
const isUnreadSteer = ({ original, mode, held }: Receipt) => Boolean(original) || (mode === "steer" && !held);

function advance(activity: Activity, { draft, reply, call, session }: Update): Activity {
  if (draft) return { ...activity, call: { tool: draft.tool, gist: draft.gist, stage: "writing" } };
  if (reply && activity.call?.stage === "writing") return { ...activity, call: undefined };
  if (call && call.status !== "pending") return { ...activity, call: { tool: call.tool, gist: call.gist, stage: call.status === "running" ? "running" : "last" } };
  if (session) return { ...activity, status: session.status, needsResume: session.needs === "resume", hasUnreadSteer: session.inbox.some(isUnreadSteer) };
  return activity;
}
