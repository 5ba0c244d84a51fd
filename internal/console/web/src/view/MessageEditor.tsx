import { useLayoutEffect, useRef } from "preact/hooks";
import type { Receipt, SteerwayError } from "steerway";
import { failure, hasCode } from "../state/client";
import type { Desk, DraftEdit } from "../state/desk";
import type { Live } from "../state/live";
import { focusComposer } from "./focus";
import { composing, isTouchScreen, sends } from "./keys";
import { Said } from "./Messages";
import { futureTime, inputTime, notInFuture } from "./time";

/** Edits a pending message. The desk has what is typed, so it outlives this editor and the message. */
export function MessageEditor({ live, desk, message, edit }: { live: Live; desk: Desk; message: Receipt; edit: DraftEdit }) {
  const { id, deliver_at, text: current = "" } = message;
  const box = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => box.current?.focus(), []);
  const update = (change: Partial<DraftEdit>) => {
    const latest = desk.edits.get(id);
    if (latest) desk.edits.set(id, { ...latest, ...change });
  };
  const close = () => desk.edits.set(id, undefined);

  const save = async () => {
    const isRescheduled = deliver_at && edit.time !== undefined;
    const time = isRescheduled ? futureTime(edit.time) : undefined;
    live.problem.value = isRescheduled && !time ? notInFuture : "";
    if (live.problem.value) return;
    // Words that were not changed here are not sent, or they would undo a change made elsewhere.
    const text = edit.text === edit.was ? undefined : edit.text;
    try {
      if (text !== undefined || time) await live.remote.edit(id, { text, seen: edit.seen, deliver_at: time });
      if (desk.edits.get(id)?.text !== edit.text) return;
      if (!isTouchScreen()) focusComposer();
      close();
    } catch (error) {
      if (hasCode(error, "edit_conflict")) {
        live.problem.value = "Not saved: the message was reworded elsewhere while you edited it. Save again to replace those words with yours.";
        // The next try counts the other words as seen only if they are on show.
        if ((error as SteerwayError).receipt?.text === current) update({ seen: live.view.value.session?.seq });
      } else if (!hasCode(error, "not_pending")) {
        live.problem.value = failure("save the edit", error);
      }
    }
  };
  const press = (event: KeyboardEvent) => {
    if (event.key === "Escape" && !composing(event)) close();
    if (!sends(event)) return;
    event.preventDefault();
    void save();
  };
  return (
    <div class="editor">
      {current !== edit.was && current !== edit.text && (
        <>
          <p class="warning">Reworded elsewhere. It now says:</p>
          <Said text={current} />
        </>
      )}
      <textarea ref={box} aria-label="Edit message" value={edit.text} onInput={(e) => update({ text: e.currentTarget.value })} onKeyDown={press} />
      {deliver_at && (
        <label>
          Send at <input type="datetime-local" value={edit.time ?? inputTime(deliver_at)} onInput={(e) => update({ time: e.currentTarget.value })} />
        </label>
      )}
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
