import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { MessageView } from "steerway";
import type { Live } from "../state/live";
import { focusComposer } from "./focus";
import { Icon } from "./Icon";

export function Compact({ live, busy }: { live: Live; busy?: boolean }) {
  const compact = () => {
    focusComposer();
    void live.act("compact", (s) => s.compact());
  };
  return (
    <button type="button" aria-label="Compact" title="Summarise the oldest part for the model" disabled={busy} onClick={compact}>
      <Icon name="compact" /> <span class="roomy">Compact</span>
    </button>
  );
}

export function Redaction({ message }: { message?: MessageView }) {
  return (
    <p class="aside calm">
      <b>Redacted.</b> The model no longer sees {message?.turn ? `a message of turn ${message.turn}, step ${message.step}` : "an earlier message"}.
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
    void live.act("redact the message", (s) => s.redact(id));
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
