import { useLayoutEffect, useRef } from "preact/hooks";
import type { Receipt, SessionInfo } from "steerway";
import type { Desk, Draft } from "../state/desk";
import { may } from "../state/grant";
import type { Live } from "../state/live";
import { startsWork } from "../state/outbox";
import { linkTo } from "../state/route";
import { hasWork } from "../state/stop";
import { Attachments, attach, useDrop } from "./Attachments";
import { ComposerMenu } from "./ComposerMenu";
import { focusComposer } from "./focus";
import { Icon } from "./Icon";
import { composing, isSecondEscape, isTouchScreen, keyNames, sends } from "./keys";
import { futureTime, notInFuture } from "./time";

type Mode = Receipt["mode"];

export function Composer({ live, desk, covered }: { live: Live; desk: Desk; covered: boolean }) {
  const box = useRef<HTMLTextAreaElement>(null);
  const view = live.view.value;
  const { turnOpen, session } = view;
  const { text, purpose, time } = desk.draft.value;
  const attachments = desk.attachments.value;
  const isDragging = useDrop(desk);
  // A message that is on its way is about to open a turn.
  const working = turnOpen || desk.outbox.messages.value.some((m) => startsWork(m) && m.aim === "send" && !m.notSent);
  const usual: Mode = purpose === "aside" ? "aside" : working && !purpose ? "steer" : "followup";

  useLayoutEffect(() => {
    // On a touch screen, the focus would bring up a keyboard that covers the page.
    if (desk && !covered && !isTouchScreen()) box.current?.focus();
  }, [desk, covered]);

  if (session?.closed) return <Closed session={session} draft={text} />;

  const send = (mode: Mode, urgent = false) => {
    const deliver_at = purpose === "later" ? futureTime(time) : undefined;
    if (purpose === "later" && !deliver_at) desk.problem.value = notInFuture;
    else desk.sendDraft({ mode, urgent, deliver_at });
    live.problem.value = "";
    box.current?.focus();
  };
  const stop = () => {
    if (!isTouchScreen()) box.current?.focus();
    desk.outbox.hold();
    void live.stopper.stop();
  };
  const press = (event: KeyboardEvent) => {
    if (event.key === "Escape" && !composing(event) && !event.repeat && !isSecondEscape(event) && may("stop")) stop();
    if (!sends(event)) return;
    event.preventDefault();
    if (purpose) send(usual);
    else if (event.altKey) send(event.shiftKey ? "inject" : "followup");
    else if (event.ctrlKey || event.metaKey) send("steer", true);
    else send(usual);
  };
  const paste = ({ clipboardData }: ClipboardEvent) => {
    if (clipboardData?.files.length) void attach(desk, [...clipboardData.files]);
  };

  const sender = (mode: Mode, name: string, keys = "", shortcut = "") => (
    <button
      type="button"
      key={name}
      class={mode === usual ? "send usual" : "send"}
      data-mode={mode}
      aria-keyshortcuts={mode === usual ? `Enter ${shortcut}`.trim() : shortcut || undefined}
      onClick={() => send(mode)}
    >
      <Icon name={purpose === "later" ? "clock" : mode} />
      {name}
      <span class="keys" aria-hidden="true">
        {mode === usual ? "↵" : keys}
      </span>
    </button>
  );
  const enterDoes = purpose === "aside" ? "asks" : purpose ? "schedules" : working ? "steers at the next step" : "starts a turn";
  return (
    <div class="dock">
      {[live.problem, desk.problem].map((problem, i) => problem.value && <Alert key={i} text={problem.value} clear={() => (problem.value = "")} />)}
      {!desk.isStored && <p class="warning">What you have not sent is too large for the browser to keep. A reload would lose it.</p>}
      <div class="composer" data-mode={usual} data-dragging={isDragging}>
        {purpose && <Purpose desk={desk} />}
        <Attachments attachments={attachments} remove={(gone) => (desk.attachments.value = attachments.filter((one) => one !== gone))} />
        <textarea
          id="message"
          ref={box}
          rows={2}
          aria-label="Message"
          placeholder={isDragging ? "Drop to attach…" : invitation(session, working, purpose)}
          value={text}
          onInput={(e) => desk.edit({ text: e.currentTarget.value })}
          onKeyDown={press}
          onPaste={paste}
        />
        <div class="actions">
          {purpose
            ? sender(usual, purpose === "aside" ? "Ask" : "Schedule")
            : [sender("steer", "Steer"), sender("followup", "Queue", `${keyNames.alt} ↵`, "Alt+Enter"), sender("inject", "Add context", `${keyNames.alt} ⇧ ↵`, "Alt+Shift+Enter")]}
          <ComposerMenu desk={desk} inSubagent={Boolean(session?.parent)} />
          {may("stop") && (
            <button type="button" class="stop" data-armed={working || hasWork(view)} aria-keyshortcuts="Escape" onClick={(event) => event.detail <= 1 && stop()}>
              <Icon name="stop" />
              Stop
              <span class="keys" aria-hidden="true">
                Esc
              </span>
            </button>
          )}
        </div>
        <Stopping live={live} />
      </div>
      <p class="hint">
        <span>
          <kbd>↵</kbd> {enterDoes}
        </span>
        <span hidden={Boolean(purpose)}>
          <kbd>{keyNames.control} ↵</kbd> steers at once
        </span>
        <span>
          <kbd>⇧ ↵</kbd> new line
        </span>
      </p>
    </div>
  );
}

/** Says what the box is for while that is not an ordinary message. */
function Purpose({ desk }: { desk: Desk }) {
  const { purpose, time } = desk.draft.value;
  const leave = () => {
    desk.edit({ purpose: undefined, time: undefined });
    focusComposer();
  };
  return (
    <div class="purpose">
      {purpose === "aside" ? (
        <p>A side question is answered at once. The work goes on, and the agent will not remember it.</p>
      ) : (
        <label>
          Send at <input type="datetime-local" value={time} onInput={(e) => desk.edit({ time: e.currentTarget.value })} />
        </label>
      )}
      <button type="button" class="quiet" aria-label="Back to an ordinary message" title="Back to an ordinary message" onClick={leave}>
        <Icon name="close" />
      </button>
    </div>
  );
}

function Stopping({ live }: { live: Live }) {
  return (
    <p class="stopping" aria-live="polite">
      {live.stopper.isUnderWay.value && "Stopping…"}
    </p>
  );
}

/** Takes the composer's place in a session that takes no more messages. */
function Closed({ session: { parent }, draft }: { session: SessionInfo; draft: string }) {
  return (
    <div class="dock">
      {draft && <textarea readOnly aria-label="What you had not sent" value={draft} />}
      <div class="onlooker">
        <p>
          {parent ? "This subagent has ended, and takes no more messages." : "This session is being deleted."} {parent && <a href={linkTo(parent)}>Write to its lead</a>}
        </p>
      </div>
    </div>
  );
}

/** Takes the composer's place for a token that may not send. */
export function Onlooker({ live }: { live: Live }) {
  return (
    <div class="dock">
      {live.problem.value && <Alert text={live.problem.value} clear={() => (live.problem.value = "")} />}
      <div class="onlooker">
        <p>This token cannot send messages: it lacks the scope send.</p>
        {may("stop") && !live.view.value.session?.closed && (
          <button type="button" onClick={(event) => event.detail <= 1 && live.stopper.stop()}>
            <Icon name="stop" /> Stop
          </button>
        )}
        <Stopping live={live} />
      </div>
    </div>
  );
}

function invitation(session: SessionInfo | undefined, working: boolean, purpose: Draft["purpose"]): string {
  if (purpose) return purpose === "aside" ? "Ask about the work…" : "Give the agent a task for later…";
  if (session?.status === "waiting") return "A message here waits behind the question…";
  if (session?.status === "paused") return `A message here waits until ${may("stop") ? "you resume" : "the session is resumed"}…`;
  return working ? "Steer the agent while it works…" : "Give the agent a task…";
}

function Alert({ text, clear }: { text: string; clear: () => void }) {
  return (
    <div class="alert">
      <p role="alert">{text}</p>
      <button type="button" class="quiet" aria-label="Hide this notice" onClick={clear}>
        <Icon name="close" />
      </button>
    </div>
  );
}
