import type { MessageView, NoteView, Receipt, ReplyView } from "steerway";
import { may } from "../state/grant";
import type { Live } from "../state/live";
import { linkTo } from "../state/route";
import { Exact } from "./CallInput";
import { Copy } from "./Copy";
import { Countdown } from "./Countdown";
import { Redact } from "./History";
import { Icon } from "./Icon";
import { StoredImages } from "./Images";
import { Markdown } from "./Markdown";
import { GoBack } from "./Rewind";
import { count, modeNames } from "./words";

export function ModeLabel({ mode, urgent }: { mode: Receipt["mode"]; urgent?: boolean }) {
  return (
    <span class="mode">
      <Icon name={mode} />
      {urgent ? "Urgent steer" : modeNames[mode]}
    </span>
  );
}

/** Says who wrote a message. One from the session's state, unlike one from an update, has no `from`. */
export function Source({ message: { from, original, author, sender, editor } }: { message: Partial<MessageView> }) {
  const person = editor ? `${sender} (reworded by ${editor})` : sender;
  if (original) {
    return (
      <>
        {person && <bdi>from {person} </bdi>}
        <a href={linkTo(original.session)}>copy of a steer to the lead </a>
      </>
    );
  }
  const writer = author ? { lead: "the lead agent", runtime: "Steerway" }[author] : person;
  return from || writer ? <bdi>{from ?? `from ${writer}`} </bdi> : null;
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

export function UserMessage({ live, item }: { live: Live; item: MessageView }) {
  return (
    <article class="bubble" data-message={item.id} data-mode={item.mode} data-redacted={item.redacted}>
      <p class="meta">
        <ModeLabel mode={item.mode} /> <Source message={item} />
        <span>{item.imported ? "imported" : `read at turn ${item.turn}, step ${item.step}`}</span>
        {item.relayed_to?.length ? <span>and by {count(item.relayed_to.length, "subagent")}</span> : null}
      </p>
      <Said text={item.text} />
      {!item.text && !item.parts?.length && <p class="meta">{item.id === "task" && !item.author && !item.redacted ? "A subagent’s task" : "This"} is shown only with the scope inspect.</p>}
      <StoredImages session={live.id} content={item} />
      {live.tooLate.value.has(item.id) && <p class="warning">Too late to cancel: the agent had already read it. Steer to correct it.</p>}
      {item.redacted && <p class="warning">Redacted: the model no longer sees this.</p>}
      {!item.from && <GoBack live={live} message={item} />}
      {!item.redacted && may("control") && !item.from && <Redact live={live} id={item.id} />}
    </article>
  );
}

export function Reply({ live, step, reply, streaming }: { live: Live; step: string; reply?: ReplyView; streaming: boolean }) {
  const text = streaming ? live.streamed("text", step).value : reply?.text;
  const reasoning = streaming ? live.streamed("reasoning", step).value : reply?.reasoning;
  const drafts = (streaming && live.view.value.log.drafts.get(step)) || [];
  if (!text && !reasoning && drafts.length === 0 && reply?.cut !== "steer") return null;
  return (
    <article class="reply" aria-busy={streaming}>
      {reasoning && (
        <details class="reasoning">
          <summary>Reasoning</summary>
          <p class="words">{reasoning}</p>
        </details>
      )}
      {text && <Markdown text={text} />}
      {text && !streaming && <Copy what="reply" text={text} />}
      {drafts.map(({ index, tool, gist = "" }) => (
        <p class="meta draft clip" key={index}>
          Writing a call: <Exact text={`${tool} ${gist}`} />
        </p>
      ))}
      {reply?.words && <p class="meta cut">{reply.words}</p>}
    </article>
  );
}

/** `origin` is the session that this one was forked from, for the note that says so. */
export function Note({ note: { topic, text, detail, warning }, retryAt, origin }: { note: NoteView; retryAt?: string; origin?: string }) {
  const isSummary = topic === "compaction.finished";
  return (
    <div class={warning ? "aside" : "aside calm"}>
      <bdi>{text}</bdi> {retryAt && <Countdown until={retryAt} />}
      {origin && <a href={linkTo(origin)}>Open the original</a>}
      {isSummary && !may("inspect") && "The summary is shown only with the scope inspect."}
      {detail && (
        <details>
          <summary>{isSummary ? "Summary" : "Details"}</summary>
          {isSummary ? <Markdown text={detail} /> : <p class="words">{detail}</p>}
        </details>
      )}
    </div>
  );
}

export function Rejected({ item }: { item: MessageView }) {
  return (
    <article class="bubble rejected" data-message={item.id}>
      <Said text={item.text} />
      <p class="warning">Rejected, so the agent never saw it: {item.reason}</p>
    </article>
  );
}
