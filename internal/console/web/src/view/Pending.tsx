import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Edit, Receipt } from "steerway";
import type { Desk } from "../state/desk";
import { mayEdit } from "../state/grant";
import type { Live } from "../state/live";
import { isDrawn } from "../state/outbox";
import { currentReport } from "./Ending";
import { focusComposer } from "./focus";
import { Icon } from "./Icon";
import { StoredImages } from "./Images";
import { MessageEditor } from "./MessageEditor";
import { ModeLabel, Said, Source } from "./Messages";
import { timeName } from "./time";
import { Leftovers, Unconfirmed } from "./Unsent";
import { count, waitOf } from "./words";

interface Props {
  live: Live;
  desk: Desk;
}

export function Pending({ live, desk }: Props) {
  const view = live.view.value;
  const { inbox } = view;
  const due = inbox.filter((m) => !m.deliver_at);
  const followups = due.filter((m) => m.mode === "followup");
  const ordered = [...due.filter((m) => m.mode !== "followup"), ...followups, ...inbox.filter((m) => m.deliver_at)];
  const unconfirmed = desk.outbox.messages.value.filter(({ id }) => !isDrawn(view, id));

  // On a phone, the messages that a report has just listed as held would push that report out of sight.
  const report = currentReport(view)?.key;
  const [unfoldedAt, unfold] = useState<string>();
  const folded = report !== undefined && report !== unfoldedAt && due.length > 0 && due.every((m) => m.held) && desk.edits.entries.length === 0;
  return (
    <>
      {folded && (
        <button type="button" class="unfold" onClick={() => unfold(report)}>
          Show {count(ordered.length, "pending message")}
        </button>
      )}
      <ul class="pending" aria-label="Pending messages" data-folded={folded}>
        {ordered.map((message) => (
          <Bubble key={message.id} live={live} desk={desk} message={message} followups={followups} />
        ))}
      </ul>
      {unconfirmed.map((message) => (
        <Unconfirmed key={message.id} desk={desk} message={message} />
      ))}
      <Leftovers live={live} desk={desk} />
    </>
  );
}

function Bubble({ live, desk, message, followups }: Props & { message: Receipt; followups: Receipt[] }) {
  const { id, mode, held, deliver_at, text = "" } = message;
  const bubble = useRef<HTMLLIElement>(null);
  const editButton = useRef<HTMLButtonElement>(null);
  const [isOwn] = useState(() => desk.outbox.messages.value.some((m) => m.id === id));
  // A long list scrolls, and what was just sent from here must not land out of sight.
  useLayoutEffect(() => {
    const list = bubble.current?.parentElement;
    if (list && bubble.current && isOwn) list.scrollBy(0, bubble.current.getBoundingClientRect().bottom - list.getBoundingClientRect().bottom);
  }, [isOwn]);

  const edit = desk.edits.get(id);
  // After Esc the focus does not go to the composer, where one more Esc would stop the agent.
  const wasEditing = useRef(false);
  useLayoutEffect(() => {
    if (wasEditing.current && !edit && document.activeElement === document.body) editButton.current?.focus();
    wasEditing.current = Boolean(edit);
  }, [edit]);
  const startEdit = () => desk.edits.set(id, { text, was: text, seen: live.view.value.session?.seq ?? 0 });

  const change = (edit: Edit) => live.act("change the message", (s) => s.edit(id, edit));
  const cancel = () => {
    focusComposer();
    void live.cancel(id);
  };
  const place = followups.indexOf(message);
  const move = (name: string, icon: "up" | "down", possible: boolean, before?: Receipt) => (
    <button type="button" class="quiet" aria-label={name} title={name} disabled={!possible} onClick={() => change({ before: before?.id ?? "" })}>
      <Icon name={icon} />
    </button>
  );
  // Holding a steer or context would turn it into a follow-up.
  const mayHold = (mode === "followup" || mode === "notify") && !deliver_at;
  const wait = deliver_at && !held ? `Scheduled for ${timeName(deliver_at)}` : waitOf(message, live.view.value);
  return (
    <li ref={bubble} class="bubble unread" data-message={id} data-mode={mode}>
      <p class="meta">
        <ModeLabel mode={mode} urgent={message.urgent} /> <Source message={message} />
        <span>{live.tooLate.value.has(id) ? "Too late to cancel" : wait}</span>
      </p>
      {edit ? <MessageEditor live={live} desk={desk} message={message} edit={edit} /> : <Said text={message.text_left_out ? `(${message.text_left_out} bytes of text)` : text} />}
      <StoredImages session={live.id} content={message} />
      <div class="actions" hidden={Boolean(edit) || !mayEdit(message)}>
        {deliver_at ? (
          <button type="button" class="quiet" onClick={() => change({ delay: 0 })}>
            Send now
          </button>
        ) : (
          <button type="button" class="quiet" title="Cut in without waiting" hidden={mode === "notify"} onClick={() => change({ mode: "steer", urgent: true })}>
            Steer now
          </button>
        )}
        <button type="button" class="quiet" ref={editButton} disabled={Boolean(message.text_left_out)} onClick={startEdit}>
          Edit
        </button>
        <button type="button" class="quiet" hidden={!held && !mayHold} onClick={() => change({ held: !held })}>
          {held ? "Release" : "Hold"}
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
