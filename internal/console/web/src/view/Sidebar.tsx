import { useEffect, useRef } from "preact/hooks";
import type { Overview } from "steerway";
import { may, resolvesQuestions } from "../state/grant";
import { linkTo, route } from "../state/route";
import { listProblem, sessions } from "../state/sessions";
import { focusComposer } from "./focus";
import { Holder } from "./Holder";
import { Icon } from "./Icon";
import { ago, statusName } from "./words";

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
  const waiting = sessions.value.filter((s) => s.status === "waiting");
  const others = sessions.value.filter((s) => s.status !== "waiting");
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
        <div class="groups">
          <Group title={resolvesQuestions() ? "Needs you" : "Waiting"} members={waiting} close={close} />
          <Group title="Recent" members={others} close={close} />
          {sessions.value.length === 0 && <p class="none">{listProblem.value || "No sessions yet."}</p>}
        </div>
        <Holder />
      </div>
    </nav>
  );
}

function Group({ title, members, close }: { title: string; members: Overview[]; close: () => void }) {
  if (members.length === 0) return null;
  const root = route.value.session.split("~")[0];
  return (
    <>
      <h2>{title}</h2>
      <ul>
        {members.map((s) => (
          <li key={s.id}>
            <a href={linkTo(s.id)} aria-current={s.id === root ? "page" : undefined} onClick={close}>
              <bdi class="title clip">{s.title || s.id}</bdi>{" "}
              <span class="state" data-status={s.status}>
                {statusName(s.status)}
              </span>{" "}
              <time dateTime={s.updated}>{ago(s.updated)}</time>
            </a>
          </li>
        ))}
      </ul>
    </>
  );
}
