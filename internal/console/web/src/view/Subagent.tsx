import { useLayoutEffect } from "preact/hooks";
import { client } from "../state/client";
import { may } from "../state/grant";
import type { Live } from "../state/live";
import { linkTo } from "../state/route";
import { activities, followSubagents } from "../state/subagents";
import { Exact } from "./CallInput";
import { labelOf } from "./words";

const stageNames = { writing: "Writing a call", running: "Running", last: "Last call" };

/** Keeps `activities` fresh for a session's running subagents. */
export function useSubagents(live: Live) {
  const running = (live.view.value.session?.delegations ?? []).filter(({ status }) => status === "running").map(({ session }) => session);
  const ids = JSON.stringify(running);
  useLayoutEffect(() => followSubagents(JSON.parse(ids)), [ids]);
}

/** The foot of a delegation's card: where its subagent is, and which steers have reached it. */
export function SubagentProgress({ live, subagent }: { live: Live; subagent: string }) {
  const { call, hasUnreadSteer } = activities.value[subagent] ?? {};
  const read = [...live.view.value.log.messages.values()].filter(({ relayed_to }) => relayed_to?.includes(subagent));
  return (
    <>
      {call && (
        <p class="note clip" aria-live="off">
          {stageNames[call.stage]}: <Exact text={`${call.tool} ${call.gist ?? ""}`} />
        </p>
      )}
      {read.map((steer) => (
        <p class="note clip" key={steer.id}>
          Has read the steer <bdi>“{labelOf(steer)}”</bdi>
        </p>
      ))}
      {hasUnreadSteer && <p class="note warning">Has a steer to read at its next step</p>}
    </>
  );
}

/** Names the paused subagents of a session that is not paused itself. Their cards may be far up in the conversation. */
export function PausedSubagents({ live }: { live: Live }) {
  const { session } = live.view.value;
  if (session?.status === "paused") return null;
  return session?.delegations.map(({ session: subagent, label }) => {
    const { status, needsResume } = activities.value[subagent] ?? {};
    if (status !== "paused" && !needsResume) return null;
    return (
      <section key={subagent} class="call" aria-label="Paused subagent">
        <div class="head">
          <a class="sealed" href={linkTo(subagent)}>
            <span class="clip">
              {status === "paused" ? "Paused" : "Waits for a paused subagent"}: “<bdi>{label || subagent.split("~").at(-1)}</bdi>”
            </span>
          </a>
          {status === "paused" && may("stop") && (
            <button type="button" class="quiet" onClick={() => live.act("resume the subagent", () => client.peek().session(subagent).resume())}>
              Resume subagent
            </button>
          )}
        </div>
      </section>
    );
  });
}
