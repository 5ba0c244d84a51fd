import { useMemo, useState } from "preact/hooks";
import type { SessionInfo } from "steerway";
import { may } from "../state/grant";
import type { Live } from "../state/live";
import { freshID, linkTo } from "../state/route";
import { refreshSessions } from "../state/sessions";
import { closeDialog, Dialog, openDialog, Problem, useRequest } from "./Dialog";
import { Icon } from "./Icon";
import { count } from "./words";

interface Props {
  live: Live;
  session: SessionInfo;
}

export const mayFork = (session?: SessionInfo) => !session?.parent && may("control") && may("send");

/** What a person seldom does to a session. */
export function SessionMenu({ live, session }: Props) {
  const approvals = session.approvals?.length ?? 0;
  // A fork whose reply was lost is asked for again under the same id, so only one is made.
  const forkID = useMemo(freshID, [session.id, session.turn_seq]);
  const fork = () =>
    live.act("fork the session", async (s) => {
      location.hash = linkTo((await s.fork({ id: forkID })).id);
    });
  const choices = [
    { name: "Rename", offered: !session.parent && may("send"), choose: () => openDialog(<Rename live={live} session={session} />) },
    { name: "Fork", offered: mayFork(session), choose: fork },
    { name: `Clear ${count(approvals, "standing approval")}`, offered: approvals > 0 && may("control"), choose: () => live.act("clear them", (s) => s.clearApprovals()) },
    { name: "Delete", offered: !session.parent && may("control"), choose: () => openDialog(<Delete live={live} session={session} />) },
  ].filter(({ offered }) => offered);
  if (choices.length === 0) return null;
  return (
    <>
      <button type="button" aria-label="More" title="More" popovertarget="session-menu">
        <Icon name="more" />
      </button>
      <div id="session-menu" popover="auto">
        {choices.map(({ name, choose }) => (
          <button type="button" key={name} popovertarget="session-menu" popovertargetaction="hide" onClick={choose}>
            {name}
          </button>
        ))}
      </div>
    </>
  );
}

function Rename({ live, session }: Props) {
  const [title, setTitle] = useState(session.title ?? "");
  const { busy, problem, run } = useRequest();
  const save = (event: Event) => {
    event.preventDefault();
    void run("rename the session", () => live.remote.configure({ title: title.trim() }));
  };
  return (
    <Dialog title="Rename the session">
      <form onSubmit={save}>
        <label class="field">
          Title
          <input autofocus dir="auto" value={title} onFocus={(e) => e.currentTarget.select()} onInput={(e) => setTitle(e.currentTarget.value)} />
        </label>
        <div class="actions">
          <button type="submit" class="primary" disabled={busy}>
            Save
          </button>
        </div>
        <Problem text={problem} />
      </form>
    </Dialog>
  );
}

function Delete({ live, session }: Props) {
  const { busy, problem, run } = useRequest();
  const erase = () =>
    run("delete the session", async () => {
      await live.remote.delete();
      refreshSessions();
    });
  return (
    <Dialog title="Delete the session?">
      <p class="words">
        This stops <bdi>“{session.title || session.id}”</bdi>, and erases its conversation and its subagents. Files in the workspace stay as they are.{" "}
        <b>This cannot be undone.</b>
      </p>
      <div class="actions">
        <button type="button" class="primary" disabled={busy} onClick={erase}>
          Delete for good
        </button>
        <button type="button" autofocus onClick={closeDialog}>
          Keep it
        </button>
      </div>
      <Problem text={problem} />
    </Dialog>
  );
}
