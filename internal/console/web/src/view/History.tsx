import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Live } from "../state/live";
import type { CompactionItem, RedactionItem } from "../state/thread";
import { Countdown } from "./Countdown";
import { focusComposer } from "./focus";
import { Icon } from "./Icon";
import { Markdown } from "./Markdown";
import { count } from "./words";

export function Compact({ live, busy }: { live: Live; busy?: boolean }) {
  const compact = () => {
    focusComposer();
    void live.act("compact", "POST", ["compact"]);
  };
  return (
    <button type="button" aria-label="Compact" title="Summarise the oldest part for the model" disabled={busy} onClick={compact}>
      <Icon name="compact" /> <span class="roomy">Compact</span>
    </button>
  );
}

export function Compaction({ item, waiting }: { item: CompactionItem; waiting: boolean }) {
  switch (item.type) {
    case "compaction.requested":
      return <p class="aside calm">A compaction is asked for. It comes before the next step.</p>;
    case "compaction.started":
      return (
        <p class="aside calm">
          <b>Compacting…</b> The model is summarising the oldest part of the conversation.
        </p>
      );
    case "compaction.failed":
      return (
        <p class="aside">
          <b>Not compacted:</b> <bdi>{item.reason}</bdi> {item.again && !item.retry_at && "(it will be tried again)"}
          {waiting && item.retry_at && <Countdown until={item.retry_at} />}
        </p>
      );
    case "compaction.finished":
      return (
        <div class="aside calm">
          <b>Compacted to about {count(item.tokens, "token")}.</b> The model now has a summary in place of the oldest part
          {item.kept?.length ? `, and ${count(item.kept.length, "message")} from it word for word` : ""}.
          {item.summary ? (
            <details>
              <summary>Summary</summary>
              <Markdown text={item.summary} />
            </details>
          ) : (
            " The summary is shown only with the scope inspect."
          )}
        </div>
      );
  }
}

export function Redaction({ item: { message } }: { item: RedactionItem }) {
  return (
    <p class="aside calm">
      <b>Redacted.</b> The model no longer sees {message ? `a message of turn ${message.turn}, step ${message.step}` : "an earlier message"}.
    </p>
  );
}

/** The button, and the confirmation that it opens. */
export function Redact({ live, id }: { live: Live; id: string }) {
  const [asking, setAsking] = useState(false);
  const opener = useRef<HTMLButtonElement>(null);
  const keeper = useRef<HTMLButtonElement>(null);
  useLayoutEffect(() => keeper.current?.focus(), [asking]);
  const keep = () => {
    setAsking(false);
    opener.current?.focus();
  };
  const redact = () => {
    setAsking(false);
    focusComposer();
    void live.act("redact the message", "POST", ["messages", id, "redact"]);
  };
  return (
    <>
      <button type="button" class="quiet redact" ref={opener} title="Hide this message from the model" aria-expanded={asking} onClick={() => setAsking(!asking)}>
        Redact
      </button>
      {asking && (
        <fieldset class="confirm" aria-label="Redact this message?" onKeyDown={(e) => e.key === "Escape" && keep()}>
          <p>
            From now on the model gets a placeholder for this message. Summaries made from it are discarded; the log keeps it.{" "}
            <b>This cannot be undone.</b>
          </p>
          <div class="actions">
            <button type="button" class="primary" onClick={redact}>
              Redact for good
            </button>
            <button type="button" ref={keeper} onClick={keep}>
              Keep it
            </button>
          </div>
        </fieldset>
      )}
    </>
  );
}
