import { useEffect, useLayoutEffect, useMemo } from "preact/hooks";
import { deskOf } from "../state/desk";
import { may, reaches } from "../state/grant";
import { Live } from "../state/live";
import { linkTo } from "../state/route";
import { listUnreachable, needingAttention, refreshSessions } from "../state/sessions";
import { Composer, Onlooker } from "./Composer";
import { Conversation } from "./Conversation";
import { canResume, currentReport, Resume } from "./Ending";
import { Compact } from "./History";
import { Icon } from "./Icon";
import { SessionMenu } from "./SessionMenu";
import { type SessionState, stateOf } from "./sessionState";
import { TurnPicture } from "./TurnPicture";
import { UnsentText } from "./Unsent";

interface Props {
  id: string;
  named: boolean;
  covered: boolean;
  openDrawer: () => void;
}

export function SessionPage({ id, named, covered, openDrawer }: Props) {
  const live = useMemo(() => new Live(id), [id]);
  const desk = deskOf(id);
  // A plain effect would end a frame late, and could make a request after the token is gone.
  useLayoutEffect(() => (named ? live.start() : undefined), [live, named]);

  const view = live.view.value;
  const { session } = view;
  const isNew = !named || live.link.value === "missing";
  useEffect(() => desk.outbox.settle(view, isNew), [desk, view, isNew, desk.outbox.messages.value]);

  // The stream of all sessions' changes does not tell of everything that the list shows.
  useEffect(refreshSessions, [session?.title, session?.status, session?.held, session?.attention]);

  const title = session?.title || (named ? id : may("send") ? "New session" : "Sessions");
  const deleted = live.link.value === "deleted";
  const controls = session && !session.closed && !deleted && may("stop");
  const state = stateOnShow(live);
  const lost = named ? live.link.value === "lost" : listUnreachable.value;
  return (
    <main class="page" inert={covered}>
      <TabTitle title={title} />
      <header class="bar">
        <button type="button" class="quiet menu" aria-label="Show sessions" onClick={openDrawer}>
          <Icon name="menu" />
        </button>
        {session?.parent && (
          <a class="parent" href={linkTo(session.parent)}>
            Parent session <Icon name="chevron" />
          </a>
        )}
        <h1 class="clip">{title}</h1>
        {session && state && (
          <>
            <span class="state" data-status={state.status}>
              {state.name}
            </span>
            <span class="identity">
              <span class="clip">
                {session.agent} · {id}
              </span>
            </span>
          </>
        )}
        {controls && may("control") && session.turn > 0 && <Compact live={live} busy={session.compacting} />}
        {controls && session.status !== "paused" && (
          <button type="button" aria-label="Pause" title="Finish this step, then wait" onClick={() => live.act("pause", (s) => s.pause())}>
            <Icon name="pause" /> <span class="roomy">Pause</span>
          </button>
        )}
        {!deleted && canResume(view) && (session?.status === "paused" || !currentReport(view)) && <Resume live={live} />}
        {session && !deleted && <SessionMenu live={live} session={session} />}
      </header>
      <div role="status">{lost && <p class="lost">Reconnecting… You will miss nothing.</p>}</div>
      {deleted ? (
        <div class="vacant">
          <p>This session was deleted.</p>
          <UnsentText desk={desk} />
        </div>
      ) : !reaches(id) || (isNew && !may("send")) ? (
        <p class="vacant">{named ? "Session not found. It does not exist, or this token does not reach it." : "Choose a session from the list."}</p>
      ) : (
        <>
          <TurnPicture key={`turn ${id}`} live={live} />
          <Conversation key={id} live={live} desk={desk} isNew={isNew} />
          {may("send") ? <Composer live={live} desk={desk} covered={covered} /> : <Onlooker live={live} />}
        </>
      )}
    </main>
  );
}

function stateOnShow(live: Live): SessionState | undefined {
  const { session, log } = live.view.value;
  if (!session) return undefined;
  if (live.link.value === "deleted") return { name: "Deleted", status: "idle" };
  if (session.closed) return { name: "Closed", status: "idle" };
  if (session.rewinding) return { name: "Rewinding", status: "running" };
  if (log.compacting || (session.compacting && session.status === "idle")) return { name: "Compacting", status: "running" };
  return stateOf(session);
}

function TabTitle({ title }: { title: string }) {
  const { sessions, hasMore } = needingAttention;
  const waiting = sessions.value.length > 0 ? `(${sessions.value.length}${hasMore.value ? "+" : ""}) ` : "";
  useLayoutEffect(() => {
    document.title = `${waiting}${title} · Steerway`;
    return () => {
      document.title = "Steerway";
    };
  }, [title, waiting]);
  return null;
}
