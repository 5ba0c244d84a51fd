import { useLayoutEffect, useRef } from "preact/hooks";
import { newID } from "../state/client";
import type { Receipt, SessionInfo } from "steerway";
import type { Desk } from "../state/desk";
import { may } from "../state/grant";
import type { Live } from "../state/live";
import { route } from "../state/route";
import { Icon } from "./Icon";
import { base64Of, DraftImage, imageTypes } from "./Images";
import { composing, keyNames } from "./keys";

type Mode = Receipt["mode"];

export function Composer({ live, desk, covered }: { live: Live; desk: Desk; covered: boolean }) {
  const box = useRef<HTMLTextAreaElement>(null);
  const picker = useRef<HTMLInputElement>(null);
  const { turnOpen, inbox, session } = live.view.value;
  const { text, images } = desk.draft.value;
  // A message that is on its way is about to open a turn.
  const working = turnOpen || desk.outgoing.value.some((m) => m.mode !== "inject" && !m.failed);
  const stoppable = working || session?.compacting || Boolean(session?.background?.length);
  const usual: Mode = working ? "steer" : "followup";

  useLayoutEffect(() => {
    // On a touch screen, the focus would bring up a keyboard that covers the page.
    if (desk && !covered && !matchMedia("(pointer: coarse)").matches) box.current?.focus();
  }, [desk, covered]);

  const send = (mode: Mode, urgent = false) => {
    desk.sendDraft(mode, urgent);
    live.problem.value = "";
    box.current?.focus();
  };
  const stop = () => {
    box.current?.focus();
    // A stop must not overtake the message that it is meant to stop.
    desk.afterSends(() => {
      if (session || route.peek().named) void live.act("stop", (s) => s.interrupt());
    });
  };
  const press = (event: KeyboardEvent) => {
    if (composing(event)) return;
    if (event.key === "Escape" && may("stop") && !event.repeat && (stoppable || inbox.some((m) => !m.held))) stop();
    if (event.key !== "Enter" || (event.shiftKey && !event.altKey)) return;
    event.preventDefault();
    if (event.altKey) send(event.shiftKey ? "inject" : "followup");
    else if (event.ctrlKey || event.metaKey) send("steer", true);
    else send(usual);
  };
  const attach = async (files: File[]) => {
    for (const file of files) {
      const data = imageTypes.includes(file.type) && (await base64Of(file).catch(() => ""));
      if (data) desk.edit({ images: [...desk.draft.value.images, { id: newID(), media_type: file.type, data }] });
      else desk.problem.value = `${file.name} was not attached: it could not be read as a PNG, JPEG, GIF or WebP image.`;
    }
  };
  const paste = (event: ClipboardEvent) => void attach([...(event.clipboardData?.files ?? [])]);
  const picked = ({ currentTarget: input }: { currentTarget: HTMLInputElement }) => {
    void attach([...(input.files ?? [])]);
    input.value = "";
  };

  const sender = (mode: Mode, name: string, keys: string, shortcut: string) => (
    <button
      type="button"
      class={mode === usual ? "send usual" : "send"}
      data-mode={mode}
      aria-keyshortcuts={mode === usual ? `Enter ${shortcut}`.trim() : shortcut || undefined}
      onClick={() => send(mode)}
    >
      <Icon name={mode} />
      {name}
      <span class="keys" aria-hidden="true">
        {mode === usual ? "↵" : keys}
      </span>
    </button>
  );
  return (
    <div class="dock">
      {[live.problem, desk.problem].map((problem, i) => problem.value && <Alert key={i} text={problem.value} clear={() => (problem.value = "")} />)}
      <div class="composer" data-mode={usual}>
        {images.length > 0 && (
          <div class="images">
            {images.map((picture) => (
              <span key={picture.id}>
                <DraftImage picture={picture} />
                <button type="button" aria-label="Remove image" onClick={() => desk.edit({ images: images.filter((p) => p !== picture) })}>
                  <Icon name="close" />
                </button>
              </span>
            ))}
          </div>
        )}
        <textarea
          id="message"
          ref={box}
          rows={2}
          aria-label="Message"
          enterkeyhint="send"
          placeholder={invitation(session, working)}
          value={text}
          onInput={(e) => desk.edit({ text: e.currentTarget.value })}
          onKeyDown={press}
          onPaste={paste}
        />
        <div class="actions">
          {sender("steer", "Steer", "", "")}
          {sender("followup", "Queue", `${keyNames.alt} ↵`, "Alt+Enter")}
          {sender("inject", "Add context", `${keyNames.alt} ⇧ ↵`, "Alt+Shift+Enter")}
          <button type="button" class="quiet attach" aria-label="Attach image" title="Attach image" onClick={() => picker.current?.click()}>
            <Icon name="image" />
          </button>
          <input type="file" ref={picker} hidden multiple accept={imageTypes.join()} onChange={picked} />
          {may("stop") && (
            <button type="button" class="stop" data-armed={stoppable} aria-keyshortcuts="Escape" onClick={stop}>
              <Icon name="stop" />
              Stop
              <span class="keys" aria-hidden="true">
                Esc
              </span>
            </button>
          )}
        </div>
      </div>
      <p class="hint">
        <span>
          <kbd>↵</kbd> {working ? "steers at the next step" : "starts a turn"}
        </span>
        <span>
          <kbd>{keyNames.control} ↵</kbd> steers at once
        </span>
        <span>
          <kbd>⇧ ↵</kbd> new line
        </span>
      </p>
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
        {may("stop") && (
          <button type="button" onClick={() => live.act("stop", (s) => s.interrupt())}>
            <Icon name="stop" /> Stop
          </button>
        )}
      </div>
    </div>
  );
}

function invitation(session: SessionInfo | undefined, working: boolean): string {
  if (session?.closed) return "This session is closed and takes no more messages.";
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
