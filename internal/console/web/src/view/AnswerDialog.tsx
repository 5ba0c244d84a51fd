import { useLayoutEffect, useMemo } from "preact/hooks";
import type { Overview } from "steerway";
import { deskOf } from "../state/desk";
import { Live } from "../state/live";
import { linkTo } from "../state/route";
import { closeDialog, Dialog, Problem } from "./Dialog";
import { OpenQuestions } from "./Questions";
import { Leftovers, UnsentText } from "./Unsent";

/** The open questions of a session in the list, to answer without leaving the session that is on show. */
export function AnswerDialog({ session: { id, title } }: { session: Overview }) {
  const live = useMemo(() => new Live(id), [id]);
  useLayoutEffect(() => live.start(), [live]);
  const { session } = live.view.value;
  const isGone = live.link.value === "deleted" || live.link.value === "missing";
  return (
    <Dialog title={title || id} wide>
      <a href={linkTo(id)} onClick={closeDialog}>
        Open this session
      </a>
      {isGone ? <UnsentText desk={deskOf(id)} /> : <Leftovers live={live} desk={deskOf(id)} />}
      {isGone ? <p class="meta">This session was deleted.</p> : <OpenQuestions live={live} />}
      {!isGone && !session?.questions.length && <p class="meta">{session ? "No question is open here now." : "Loading…"}</p>}
      <Problem text={live.problem.value} />
    </Dialog>
  );
}
