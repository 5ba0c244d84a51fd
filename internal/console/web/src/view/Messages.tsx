import { useEffect, useState } from "preact/hooks";
import type { Mode } from "../api/types";
import { replyKey } from "../state/deltas";
import type { Live } from "../state/live";
import type { FailureItem, RejectedItem, ReplyItem, UserItem } from "../state/thread";
import { Icon } from "./Icon";
import { StoredImages } from "./Images";
import { Markdown } from "./Markdown";
import { modeNames } from "./words";

const cuts: Record<string, string> = {
  stop: "Cut short by a stop",
  urgent: "Cut short by an urgent steer",
  max_tokens: "Cut short at the token limit",
  error: "Cut short by an error",
};

export function ModeLabel({ mode, urgent }: { mode: Mode; urgent?: boolean }) {
  return (
    <span class="mode">
      <Icon name={mode} />
      {urgent ? "Urgent steer" : modeNames[mode]}
    </span>
  );
}

export function UserMessage({ live, item }: { live: Live; item: UserItem }) {
  return (
    <article class="bubble" data-message={item.id} data-mode={item.mode}>
      <p class="meta">
        <ModeLabel mode={item.mode} /> {item.sender && <bdi>from {item.sender} </bdi>}
        <span>
          read at turn {item.turn}, step {item.step}
        </span>
      </p>
      <p class="words" dir="auto">
        {item.text}
      </p>
      <StoredImages session={live.id} content={item} />
      {live.tooLate.value.has(item.id) && <p class="warning">Too late to cancel: the agent had already read it. Steer to correct it.</p>}
    </article>
  );
}

export function Reply({ live, item }: { live: Live; item: ReplyItem }) {
  const text = item.open ? live.deltas.read(replyKey("text", item)) : item.text;
  const reasoning = item.open ? live.deltas.read(replyKey("reasoning", item)) : item.reasoning;
  if (!text && !reasoning) return item.open ? <p class="thinking">Thinking…</p> : null;
  return (
    <article class="reply" aria-busy={item.open}>
      {reasoning && (
        <details class="reasoning">
          <summary>Reasoning</summary>
          <p class="words">{reasoning}</p>
        </details>
      )}
      {text && <Markdown text={text} />}
      {item.cut && <p class="meta cut">{cuts[item.cut] ?? "Cut short"}</p>}
    </article>
  );
}

export function Failure({ item, latest }: { item: FailureItem; latest: boolean }) {
  return (
    <p class="aside">
      <b>Step {item.step} got no reply.</b> <bdi>{item.reason}</bdi> {latest && item.retryAt && <Countdown until={item.retryAt} />}
    </p>
  );
}

function Countdown({ until }: { until: string }) {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 500);
    return () => clearInterval(timer);
  }, []);
  const seconds = Math.ceil((Date.parse(until) - now) / 1000);
  return <b role="timer">{seconds > 0 ? `Retrying in ${seconds} s.` : "Ready to retry."}</b>;
}

export function Rejected({ item }: { item: RejectedItem }) {
  return (
    <article class="bubble rejected" data-message={item.id}>
      <p class="words" dir="auto">
        {item.text}
      </p>
      <p class="warning">Rejected, so the agent never saw it: {item.reason}</p>
    </article>
  );
}
