import { useEffect } from "preact/hooks";
import type { Answer } from "steerway";
import { type Desk, textOfAnswer } from "../state/desk";
import { may } from "../state/grant";
import type { Live } from "../state/live";
import type { Outgoing } from "../state/outbox";
import { linkTo } from "../state/route";
import { Attachments } from "./Attachments";
import { focusComposer } from "./focus";
import { ModeLabel, Said } from "./Messages";
import { inputTime, timeName } from "./time";

function stateOf({ notSent, accepted, aim, unconfirmed }: Outgoing): string {
  if (notSent) return "Not sent";
  if (aim !== "send") return aim === "hold" ? "Stopping it…" : "Cancelling…";
  if (accepted) return "Sent";
  return unconfirmed ? "Not confirmed. Trying again…" : "Sending…";
}

/** A message that the view does not show yet. */
export function Unconfirmed({ desk, message }: { desk: Desk; message: Outgoing }) {
  const { id, mode, text, attachments, deliver_at, notSent } = message;
  const withdraw = () => {
    focusComposer();
    desk.outbox.withdraw(message);
  };
  const rewrite = () => {
    if (!desk.draft.value.text) desk.edit({ purpose: deliver_at ? "later" : mode === "aside" ? "aside" : undefined, time: deliver_at && inputTime(deliver_at) });
    withdraw();
    desk.append(text, attachments);
  };
  return (
    <section class="bubble unread" aria-label="Unconfirmed message" data-mode={mode}>
      <p class="meta">
        <ModeLabel mode={mode} urgent={message.urgent} />
        <span>{stateOf(message)}</span>
        {deliver_at && <span>for {timeName(deliver_at)}</span>}
      </p>
      <Said text={text} />
      <Attachments attachments={attachments} />
      {notSent && (
        <p class="warning" role="alert">
          Not sent: {notSent}
        </p>
      )}
      <div class="actions">
        <button type="button" class="quiet" disabled={message.aim === "withdraw" || Boolean(message.accepted)} onClick={withdraw}>
          Cancel message
        </button>
        <button type="button" class="quiet" hidden={!notSent} onClick={rewrite}>
          Edit
        </button>
        <button type="button" class="quiet" hidden={!notSent} onClick={() => desk.outbox.sendAgain(id)}>
          Send again
        </button>
      </div>
    </section>
  );
}

/** Is the same for an answer as it was sent and as the log has it. A dismissal has that of the empty answer. */
export const fingerprint = ({ approve, reason, text, values }: Answer = {}) => JSON.stringify([approve, reason || "", text || "", values]);

/** What was typed for a message that is no longer pending, or for a question that was closed without it. */
export function Leftovers({ live, desk }: { live: Live; desk: Desk }) {
  const { session, inbox, log } = live.view.value;
  const edits = desk.edits.entries
    .filter(([id]) => !inbox.some((m) => m.id === id))
    .map(([id, { text, was }]) => ({
      id,
      kept: desk.edits,
      text: text === was || text === log.messages.get(id)?.text ? "" : text,
      why: "Your edit was not saved: the message is no longer pending.",
    }));
  const answers = desk.answers.entries
    .filter(([id]) => !session?.questions.some((q) => q.id === id))
    .map(([id, draft]) => {
      const closed = log.closedQuestions.get(id);
      const text = draft.accepted || (closed && fingerprint(closed.answer) === draft.sent) ? "" : textOfAnswer(draft);
      return { id, kept: desk.answers, text, why: closed ? "The question was closed without what you typed." : "The question that you typed this for is closed." };
    });
  const all = session ? [...edits, ...answers] : [];
  useEffect(() => {
    for (const { id, kept, text } of all) if (!text.trim()) kept.set(id, undefined);
  });
  return (
    <>
      {all.filter(({ text }) => text.trim()).map(({ id, kept, text, why }) => {
        const move = () => {
          desk.append(text);
          kept.set(id, undefined);
          // In the dialog that answers from the list, that box is on another session's page.
          location.hash = linkTo(live.id);
          focusComposer();
        };
        return (
          <section key={id} class="bubble unread leftover" aria-label="Unsent text">
            <p class="warning">{why}</p>
            <Said text={text} />
            <div class="actions">
              <button type="button" class="quiet" hidden={!may("send") || session?.closed} onClick={move}>
                Move to the message box
              </button>
              <button type="button" class="quiet" onClick={() => kept.set(id, undefined)}>
                Discard
              </button>
            </div>
          </section>
        );
      })}
    </>
  );
}

/** What was typed for a session that takes nothing more, so that it can be copied. */
export function UnsentText({ desk: { unsentText } }: { desk: Desk }) {
  return unsentText ? <textarea readOnly aria-label="What you had not sent" value={unsentText} /> : null;
}
