import { useEffect, useRef } from "preact/hooks";
import type { Overview } from "steerway";
import { unsentLabel } from "../state/desk";
import { may, resolvesQuestions } from "../state/grant";
import { linkTo, route } from "../state/route";
import { type Listing, listProblem, listUnreachable, needingAttention, recent, search, searchFor } from "../state/sessions";
import { AnswerDialog } from "./AnswerDialog";
import { openDialog } from "./Dialog";
import { focusComposer } from "./focus";
import { Holder } from "./Holder";
import { Icon } from "./Icon";
import { Notifications } from "./Notifications";
import { stateOf } from "./sessionState";
import { ago } from "./words";

export function Sidebar({ open, close }: { open: boolean; close: () => void }) {
  const panel = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (!open) return;
    const listening = new AbortController();
    addEventListener("keydown", (e) => e.key === "Escape" && close(), { signal: listening.signal });
    matchMedia("(max-width: 860px)").addEventListener("change", close, { signal: listening.signal });
    panel.current?.querySelector<HTMLElement>("a, button")?.focus();
    return () => listening.abort();
  }, [open, close]);

  const startNew = () => {
    location.hash = "";
    close();
    focusComposer();
  };
  const searching = Boolean(recent.searched.value);
  const needy = searching ? [] : needingAttention.sessions.value;
  const others = recent.sessions.value.filter(({ id }) => !needy.some((s) => s.id === id));
  return (
    <nav class="sidebar" aria-label="Sessions" data-open={open}>
      <button type="button" class="scrim" aria-label="Close sessions" onClick={close} />
      <div class="panel" ref={panel}>
        <p class="brand">
          <Icon name="steer" /> Steerway
        </p>
        {may("send") && (
          <button type="button" class="new" onClick={startNew}>
            <Icon name="plus" /> New session
          </button>
        )}
        <input type="search" class="search" aria-label="Search sessions" placeholder="Search titles and ids" value={search.value} onInput={(e) => searchFor(e.currentTarget.value)} />
        <div class="groups">
          {listProblem.value && <p class="none">{listProblem.value}</p>}
          {!searching && <Group title={resolvesQuestions() || may("send") || may("stop") ? "Needs you" : "Needs someone"} members={needy} listing={needingAttention} close={close} />}
          <Group title={searching ? "Found" : "Recent"} members={others} listing={recent} close={close} />
          {needy.length + others.length === 0 && !listProblem.value && <p class="none">{whyEmpty(recent.searched.value)}</p>}
        </div>
        <Notifications />
        <Holder />
      </div>
    </nav>
  );
}

function whyEmpty(searched?: string): string {
  if (searched === undefined) return listUnreachable.value ? "The list could not be loaded." : "Loading…";
  return searched ? "No session has those words." : "No sessions yet.";
}

function Group({ title, members, listing, close }: { title: string; members: Overview[]; listing: Listing; close: () => void }) {
  if (members.length === 0 && !listing.hasMore.value) return null;
  return (
    <>
      <h2>{title}</h2>
      <ul aria-label={title}>
        {members.map((session) => (
          <Row key={session.id} session={session} close={close} />
        ))}
      </ul>
      {listing.hasMore.value && (
        <button type="button" class="quiet" aria-label={`Show more: ${title}`} onClick={() => listing.showMore()}>
          Show more
        </button>
      )}
    </>
  );
}

function Row({ session, close }: { session: Overview; close: () => void }) {
  const { id, title, updated } = session;
  const isCurrent = id === route.value.session.split("~")[0];
  const unsent = isCurrent ? undefined : unsentLabel(id);
  const { name, status } = unsent ? { name: unsent, status: "failed" } : stateOf(session);
  return (
    <li>
      <a href={linkTo(id)} aria-current={isCurrent ? "page" : undefined} onClick={close}>
        <bdi class="title clip">{title || id}</bdi>{" "}
        <span class="state" data-status={status}>
          {name}
        </span>{" "}
        <time dateTime={updated}>{ago(updated)}</time>
      </a>
      {session.status === "waiting" && !isCurrent && resolvesQuestions() && (
        <button type="button" class="answer" aria-label={`Answer in ${title || id}`} onClick={() => openDialog(<AnswerDialog session={session} />)}>
          Answer
        </button>
      )}
    </li>
  );
}
