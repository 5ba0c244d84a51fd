import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { CallReport, Message, MessageView, Receipt, RewindView } from "steerway";
import { hasCode, newID } from "../state/client";
import { deskOf } from "../state/desk";
import { grant, may } from "../state/grant";
import { KeptRecord } from "../state/kept";
import type { Live } from "../state/live";
import type { Log } from "../state/log";
import { contentOf, isDrawn } from "../state/outbox";
import { freshID, linkTo } from "../state/route";
import { Exact } from "./CallInput";
import { closeDialog, Dialog, openDialog, Problem, useRequest } from "./Dialog";
import { base64Of } from "./Images";
import { mayFork } from "./SessionMenu";
import { useLoaded } from "./useLoaded";
import { callStatusName, count, labelOf } from "./words";

interface Props {
  live: Live;
  message: MessageView;
}

/** New wording that has not been sent, by session and message. It is still there after a reload. */
const rewordings = new KeptRecord<string>("rewordings");

/** The button beside a delivered message that edits it, rewinds to it or forks there. */
export function GoBack({ live, message }: Props) {
  const allowed = may("control") || (may("send") && message.sender === grant.value?.name && !message.redacted);
  if (!allowed || message.rewound || live.view.value.session?.parent) return null;
  return (
    <button type="button" class="quiet go-back" aria-label="Edit or rewind" title="Edit this message, rewind to it or fork here" onClick={() => openDialog(<RewindDialog live={live} message={message} />)}>
      Edit
    </button>
  );
}

function RewindDialog({ live, message }: Props) {
  const view = live.view.value;
  const { session, log, turnOpen } = view;
  const before = message.id;
  const original = message.redacted ? "" : message.text;
  const attachments = message.redacted ? [] : (message.parts ?? []).filter((part) => part.digest);
  const key = `${live.id} ${before}`;
  const text = rewordings.get(key) ?? original;
  const [files, setFiles] = useState(may("control"));
  const { busy, problem, run } = useRequest();
  const sent = useRef<string>(undefined);
  // A turn that is still open can add to what a rewind would do.
  const endedCalls = [...log.calls.values()].filter(({ change }) => change === "ended").length;
  const dryRun = useLoaded(async () => ({ files, report: await live.remote.rewind({ before, files, dry_run: true }) }), [files, endedCalls, session?.turn_seq]);
  const report = dryRun.value?.files === files ? dryRun.value.report : undefined;

  // When the dialog closes, new wording that was not sent moves to the composer.
  useLayoutEffect(
    () => () => {
      const unsent = rewordings.get(key);
      if (unsent) deskOf(live.id).append(unsent);
      rewordings.set(key);
    },
    [live, key],
  );
  // A request whose reply was lost is made again under the same id, so it is carried out once.
  const [id, setID] = useState(() => newID());
  const [forkID] = useState(freshID);
  const rewind = (message?: Message) =>
    live.remote.rewind({ id, before, files, message }).catch((error) => {
      // Under its id, a rewind that failed would only report that again.
      if (!hasCode(error, "unavailable") && !hasCode(error, "foreign")) setID(newID());
      throw error;
    });
  const hasArrived = isDrawn(view, id);
  useLayoutEffect(() => {
    if (!hasArrived) return;
    if (rewordings.get(key) === sent.current) rewordings.set(key);
    closeDialog();
  }, [hasArrived, key]);

  const typed = (value: string) => rewordings.set(key, value === original ? undefined : value);

  const copyAttachments = () =>
    Promise.all(attachments.map(async ({ name = "", media_type = "", digest = "" }) => ({ id: newID(), name, media_type, data: await base64Of(await live.remote.image(digest)) })));
  const send = () =>
    run("rewind", async () => {
      sent.current = text;
      await rewind({ id, ...contentOf(text, await copyAttachments()) });
      rewordings.set(key);
    });
  const fork = () =>
    run("fork", async () => {
      const copies = await copyAttachments();
      await live.remote.fork({ id: forkID, before });
      rewordings.set(key);
      deskOf(forkID).append(text, copies);
      location.hash = linkTo(forkID);
    });
  return (
    <Dialog title="Go back to this message">
      {may("send") && <textarea autofocus aria-label="New wording" dir="auto" value={text} onInput={(e) => typed(e.currentTarget.value)} />}
      <p class="meta">
        After a rewind the agent no longer sees this message or anything after it.{" "}
        {attachments.length > 0 && `Sending it again keeps its ${count(attachments.length, "attachment")}.`}
      </p>
      {may("control") && (
        <label class="check">
          <input type="checkbox" checked={files} onChange={(e) => setFiles(e.currentTarget.checked)} /> Put back the files that the agent has changed since
        </label>
      )}
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: A keyboard needs the focus here to scroll. */}
      <section class="dry-run" aria-label="What a rewind would do" aria-live="polite" tabIndex={0}>
        <p class="meta">If you rewind{turnOpen && ", the open turn is stopped first. So far"}:</p>
        {report ? <Effects log={log} effects={report} held={view.inbox.filter((m) => report.held.includes(m.id))} /> : dryRun.problem ? <Problem text={`Cannot rewind: ${dryRun.problem}`} /> : "Checking…"}
      </section>
      <div class="actions">
        {may("send") && (
          <button type="button" class="primary" disabled={busy || !report || (!text.trim() && attachments.length === 0)} onClick={send}>
            Rewind and send
          </button>
        )}
        <button type="button" disabled={busy || !report} onClick={() => run("rewind", () => rewind())}>
          Rewind only
        </button>
        {mayFork(session) && (
          <button type="button" title="Leave this session and its files alone, and go on in a copy that ends before this message" disabled={busy} onClick={fork}>
            Fork here
          </button>
        )}
      </div>
      <Problem text={problem} />
    </Dialog>
  );
}

const innermost = (calls: CallReport[]): CallReport[] => calls.flatMap((call) => (call.calls?.length ? innermost(call.calls) : [call]));

/** What a rewind does outside the conversation. */
function Effects({ log, effects: { restored = [], conflicts = [], stands = [] }, held = [] }: { log: Log; effects: Partial<RewindView>; held?: Receipt[] }) {
  const staysHeld = ({ mode }: Receipt) => mode === "followup";
  const labels = (messages: Receipt[]) => messages.map((m) => labelOf(m, 80).replaceAll("\n", " "));
  const calls = innermost(stands).map((call) => {
    const gist = stands.includes(call) ? (log.calls.get(call.id)?.gist ?? "") : "in a subagent";
    return `${call.tool} ${gist}${call.status === "completed" ? "" : ` (${callStatusName(call.status)})`}`;
  });
  const list = (name: string, lines: string[], warns?: boolean) =>
    lines.length > 0 && (
      <>
        <dt class={warns ? "warning" : undefined}>{name}</dt>
        {lines.map((line, i) => (
          <dd key={i} class="gist">
            <Exact text={line} />
          </dd>
        ))}
      </>
    );
  if (calls.length + conflicts.length + restored.length + held.length === 0) return <p>Nothing outside the conversation is affected.</p>;
  return (
    <dl class="effects">
      {list("Not undone", calls, true)}
      {list("Left alone, as somebody else has changed them or they cannot be written", conflicts, true)}
      {list("Put back", restored)}
      {list("Held until you resume", labels(held.filter(staysHeld)))}
      {list("Goes along with the next message", labels(held.filter((m) => !staysHeld(m))))}
    </dl>
  );
}

/** A rewind in the conversation. `drawRewound` gives what it took back, which is drawn only once it is unfolded. */
export function Rewound({ log, rewind, drawRewound }: { log: Log; rewind: RewindView; drawRewound: () => ComponentChildren }) {
  const [open, setOpen] = useState(false);
  return (
    <details class={rewind.stands?.length || rewind.conflicts?.length ? "aside rewound" : "aside calm rewound"} onToggle={(e) => setOpen(e.currentTarget.open)}>
      <summary>{rewind.words}</summary>
      {open && (
        <div class="log">
          <Effects log={log} effects={rewind} />
          {drawRewound()}
        </div>
      )}
    </details>
  );
}
