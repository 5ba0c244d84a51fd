import type { Mode, Origin } from "../api/types";
import { replyKey } from "../state/deltas";
import { may, sentHere } from "../state/grant";
import type { Live } from "../state/live";
import type { FailureItem, RejectedItem, ReplyItem, UserItem } from "../state/thread";
import { linkTo } from "../state/route";
import { Exact } from "./CallInput";
import { Countdown } from "./Countdown";
import { Redact } from "./History";
import { Icon } from "./Icon";
import { StoredImages } from "./Images";
import { Markdown } from "./Markdown";
import { modeNames } from "./words";

const cuts: Record<string, string> = {
  stop: "Cut short by a stop",
  steer: "Cut short by a steer",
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

/** Says who wrote a message, and where to, if it was not sent to this session. */
export function Source({ message: { original, author, sender } }: { message: Origin & { sender?: string } }) {
  if (author) return <span>from {author === "lead" ? "the lead agent" : "Steerway"} </span>;
  return (
    <>
      {sender && <bdi>from {sender} </bdi>}
      {original && <a href={linkTo(original.session)}>copy of a steer to the lead </a>}
    </>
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
        <ModeLabel mode={item.mode} /> <Source message={item} />
        <span>
          read at turn {item.turn}, step {item.step}
        </span>
      </p>
      <Said text={item.text} />
      {!item.text && !item.parts?.length && <p class="meta">{item.id === "task" && !item.author && !item.redacted ? "A subagent’s task" : "This"} is shown only with the scope inspect.</p>}
      <StoredImages session={live.id} content={item} />
      {live.tooLate.value.has(item.id) && <p class="warning">Too late to cancel: the agent had already read it. Steer to correct it.</p>}
      {item.redacted ? <p class="warning">Redacted: the model no longer sees this.</p> : may("control") && sentHere(item) && <Redact live={live} id={item.id} />}
    </article>
  );
}

export function Reply({ live, item }: { live: Live; item: ReplyItem }) {
  const text = item.open ? live.deltas.read(replyKey("text", item)) : item.text;
  const reasoning = item.open ? live.deltas.read(replyKey("reasoning", item)) : item.reasoning;
  const call = item.open && live.deltas.read(replyKey("call", item));
  if (!text && !reasoning && !call && !item.begun) return item.open ? <p class="thinking">Thinking…</p> : null;
  return (
    <article class="reply" aria-busy={item.open}>
      {reasoning && (
        <details class="reasoning">
          <summary>Reasoning</summary>
          <p class="words">{reasoning}</p>
        </details>
      )}
      {text && <Markdown text={text} />}
      {call && (
        <p class="meta clip">
          Writing a call: <Exact text={call} />
        </p>
      )}
      {item.cut && (
        <p class="meta cut">
          {cuts[item.cut] ?? "Cut short"}
          {item.begun && `. Begun and not run: ${item.begun.join(", ")}`}
        </p>
      )}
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
