import type { Mode } from "../api/types";
import { replyKey } from "../state/deltas";
import { may } from "../state/grant";
import type { Live } from "../state/live";
import type { FailureItem, RejectedItem, ReplyItem, UserItem } from "../state/thread";
import { Countdown } from "./Countdown";
import { Redact } from "./History";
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

/** A person's text. A long one scrolls by itself, so that a pasted log leaves room for what is around it. */
export function Said({ text = "" }: { text?: string }) {
  const long = text.length > 1000 || text.split("\n").length > 10;
  return (
    <p class={long ? "words long" : "words"} dir="auto" tabIndex={long ? 0 : undefined}>
      {text}
    </p>
  );
}

export function UserMessage({ live, item }: { live: Live; item: UserItem }) {
  return (
    <article class="bubble" data-message={item.id} data-mode={item.mode} data-redacted={item.redacted}>
      <p class="meta">
        <ModeLabel mode={item.mode} /> {item.sender && <bdi>from {item.sender} </bdi>}
        <span>
          read at turn {item.turn}, step {item.step}
        </span>
      </p>
      <Said text={item.text} />
      {!item.text && !item.parts?.length && <p class="meta">A subagent’s task is shown only with the scope inspect.</p>}
      <StoredImages session={live.id} content={item} />
      {live.tooLate.value.has(item.id) && <p class="warning">Too late to cancel: the agent had already read it. Steer to correct it.</p>}
      {item.redacted ? <p class="warning">Redacted: the model no longer sees this.</p> : may("control") && <Redact live={live} id={item.id} />}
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

export function Failure({ item, waiting }: { item: FailureItem; waiting: boolean }) {
  if (item.overflow) return <p class="aside calm">The conversation has outgrown the model’s context window.</p>;
  return (
    <p class="aside">
      <b>Step {item.step} got no reply:</b> <bdi>{item.reason}</bdi> {waiting && item.retryAt && <Countdown until={item.retryAt} />}
    </p>
  );
}

export function Rejected({ item }: { item: RejectedItem }) {
  return (
    <article class="bubble rejected" data-message={item.id}>
      <Said text={item.text} />
      <p class="warning">Rejected, so the agent never saw it: {item.reason}</p>
    </article>
  );
}
