import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { explain } from "../state/client";
import type { Edit, Receipt } from "steerway";
import type { Desk, Outgoing } from "../state/desk";
import { mayEdit } from "../state/grant";
import type { Live } from "../state/live";
import { focusComposer } from "./focus";
import { Icon } from "./Icon";
import { StoredImages } from "./Images";
import { composing } from "./keys";
import { ModeLabel, Said, Source } from "./Messages";
import { waitOf } from "./words";

interface Props {
  live: Live;
  desk: Desk;
}

export function Pending({ live, desk }: Props) {
  const { inbox, log } = live.view.value;
  const followups = inbox.filter((m) => m.mode === "followup");
  const ordered = [...inbox.filter((m) => m.mode !== "followup"), ...followups];
  const unconfirmed = desk.outgoing.value.filter(({ id }) => (log.messages.get(id)?.state ?? "pending") === "pending" && !inbox.some((m) => m.id === id));
  return (
    <>
      <ul class="pending" aria-label="Pending messages">
        {ordered.map((message) => (
          <Bubble key={message.id} live={live} desk={desk} message={message} followups={followups} />
        ))}
      </ul>
      {unconfirmed.map((message) => (
        <Unconfirmed key={message.id} desk={desk} message={message} />
      ))}
    </>
  );
}

function Bubble({ live, desk, message, followups }: Props & { message: Receipt; followups: Receipt[] }) {
  const [editing, setEditing] = useState(false);
  const bubble = useRef<HTMLLIElement>(null);
  // A long list scrolls, and what was just sent from here must not land out of sight.
  useLayoutEffect(() => {
    const list = bubble.current?.parentElement;
    if (!list || !bubble.current || !desk.outgoing.peek().some(({ id }) => id === message.id)) return;
    list.scrollBy(0, bubble.current.getBoundingClientRect().bottom - list.getBoundingClientRect().bottom);
  }, [desk, message.id]);
  const change = (edit: Edit) => live.act("change the message", (s) => s.edit(message.id, edit));
  const place = followups.indexOf(message);
  const cancel = () => {
    focusComposer();
    void live.cancel(message.id);
  };
  const move = (name: string, icon: "up" | "down", possible: boolean, before?: Receipt) => (
    <button type="button" class="quiet" aria-label={name} title={name} disabled={!possible} onClick={() => change({ before: before?.id ?? "" })}>
      <Icon name={icon} />
    </button>
  );
  return (
    <li ref={bubble} class="bubble unread" data-message={message.id} data-mode={message.mode}>
      <p class="meta">
        <ModeLabel mode={message.mode} urgent={message.urgent} /> <Source message={message} />
        <span>{live.tooLate.value.has(message.id) ? "Too late to cancel" : waitOf(message, live.view.value)}</span>
      </p>
      {editing ? <Editor live={live} desk={desk} message={message} done={() => setEditing(false)} /> : <Said text={message.text_left_out ? `(${message.text_left_out} bytes of text)` : message.text} />}
      <StoredImages session={live.id} content={message} />
      <div class="actions" hidden={editing || !mayEdit(message)}>
        <button type="button" class="quiet" title="Cut in without waiting" hidden={message.mode === "notify"} onClick={() => change({ mode: "steer", urgent: true })}>
          Steer now
        </button>
        <button type="button" class="quiet" disabled={Boolean(message.text_left_out)} onClick={() => setEditing(true)}>
          Edit
        </button>
        <button type="button" class="quiet" onClick={() => change({ held: !message.held })}>
          {message.held ? "Release" : "Hold"}
        </button>
        <button type="button" class="quiet" onClick={cancel}>
          Cancel message
        </button>
        {place >= 0 && move("Move up", "up", place > 0, followups[place - 1])}
        {place >= 0 && move("Move down", "down", place < followups.length - 1, followups[place + 2])}
      </div>
    </li>
  );
}

function Editor({ live, desk, message, done }: Props & { message: Receipt; done: () => void }) {
  const [text, setText] = useState(message.text ?? "");
  const box = useRef<HTMLTextAreaElement>(null);
  const unsaved = useRef("");
  // If the message is claimed in mid-edit, the new wording moves to the composer.
  useLayoutEffect(() => {
    box.current?.focus();
    return () => {
      if (!unsaved.current) return;
      desk.append(unsaved.current);
      desk.problem.value = "Your edit was not saved to the message. Its wording is here, to send as a new one.";
    };
  }, [desk]);
  const close = () => {
    unsaved.current = "";
    done();
    focusComposer();
  };
  const save = async () => {
    unsaved.current = "";
    live.problem.value = "";
    try {
      await live.remote.edit(message.id, { text });
      close();
    } catch (error) {
      if (box.current) unsaved.current = text;
      else desk.append(text);
      live.problem.value = `Could not save the edit: ${explain(error)}`;
    }
  };
  const press = (event: KeyboardEvent) => {
    if (composing(event)) return;
    if (event.key === "Escape") close();
    if (event.key !== "Enter" || event.shiftKey) return;
    event.preventDefault();
    void save();
  };
  const typed = (value: string) => {
    unsaved.current = value;
    setText(value);
  };
  return (
    <div class="editor">
      <textarea ref={box} aria-label="Edit message" value={text} onInput={(e) => typed(e.currentTarget.value)} onKeyDown={press} />
      <div class="actions">
        <button type="button" class="primary" onClick={save}>
          Save
        </button>
        <button type="button" onClick={close}>
          Discard
        </button>
      </div>
    </div>
  );
}

function Unconfirmed({ desk, message }: { desk: Desk; message: Outgoing }) {
  return (
    <div class="bubble unread" data-mode={message.mode}>
      <p class="meta">
        <ModeLabel mode={message.mode} urgent={message.urgent} />
        <span>{message.failed ? "Not confirmed" : message.accepted ? "Sent" : "Sending…"}</span>
      </p>
      <Said text={message.text} />
      {message.failed && (
        <div class="actions">
          <button type="button" class="quiet" onClick={() => desk.post(message)}>
            Send again
          </button>
          <button type="button" class="quiet" onClick={() => desk.forget((m) => m.id === message.id)}>
            Forget it
          </button>
        </div>
      )}
    </div>
  );
}
