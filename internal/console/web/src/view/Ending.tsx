import type { CallReport, Usage } from "steerway";
import { may } from "../state/grant";
import type { Live, View } from "../state/live";
import { type Item, type ItemOf, stepKey } from "../state/log";
import { Survivors } from "./CallCard";
import { Exact } from "./CallInput";
import { focusComposer } from "./focus";
import { Icon } from "./Icon";
import { Retry } from "./TurnResult";
import { callStatusName, count, labelOf, outcomeName } from "./words";

const mostUnfolded = 6;

export const canResume = (view: View) => may("stop") && (view.session?.status === "paused" || view.inbox.some((m) => m.held));

/** The report that still describes the session: no turn has started since. */
export function currentReport({ log }: View): ItemOf<"ending"> | undefined {
  return log.ending?.turn?.outcome === "completed" ? undefined : log.ending;
}

export function Resume({ live }: { live: Live }) {
  const resume = () => {
    focusComposer();
    void live.act("resume", (s) => s.resume());
  };
  return (
    <button type="button" class="primary" onClick={resume}>
      <Icon name="play" /> Resume
    </button>
  );
}

/** A paused session has its Resume in the header, where Pause was. */
function adviceFor(view: View): string {
  if (view.session?.status === "paused") return "The session is paused.";
  return canResume(view) ? "Lets what is waiting go ahead." : "Send a message to carry on.";
}

function usageOf(usage?: Usage): string {
  if (!usage?.input && !usage?.output) return "no tokens reported";
  const cached = usage.cached ? ` (${usage.cached.toLocaleString("en")} cached)` : "";
  const bound = usage.incomplete ? "at least " : "";
  return `${bound}${count(usage.input, "token")} in${cached}, ${usage.output.toLocaleString("en")} out`;
}

/** A line of a report. Background work is "stopping" until a note says how it ended. */
type Line = Omit<CallReport, "status"> & { status: string };

const flatten = (calls: Line[] = []): Line[] => calls.flatMap((call) => [call, ...flatten(call.calls)]);

export function Ending({ live, item, view }: { live: Live; item: ItemOf<"ending">; view: View }) {
  const { turn, stop } = item;
  const title = turn?.outcome ? `Turn ${turn.turn} ${outcomeName(turn.outcome)}` : "Stopped between turns";
  if (turn?.outcome === "completed") {
    return (
      <p class="rule">
        {title} · {usageOf(turn.usage)}
      </p>
    );
  }
  const current = item === currentReport(view);
  const label = stop || turn?.outcome === "interrupted" ? "Stop report" : "Turn report";
  const held = current ? view.inbox.filter((m) => m.held) : [];
  const cancelled = stop?.cancelled?.length ?? 0;
  const cancelledBelow = flatten(turn?.calls).flatMap((call) => call.cancelled ?? []).length;
  return (
    <section class="card report" data-outcome={turn?.outcome} aria-label={current ? label : undefined}>
      <h2>
        <Icon name="stop" /> {title} {turn && <span class="meta">{usageOf(turn.usage)}</span>}
      </h2>
      {turn && (turn.reason || turn.outcome !== "interrupted") && <p class="words">{turn.words}</p>}
      <dl>
        <dt>Held</dt>
        <dd>
          {held.map((m) => (
            <span key={m.id} class="chip" data-mode={m.mode}>
              <Icon name={m.mode} />
              <bdi class="clip">{labelOf(m)}</bdi>
            </span>
          ))}
          {held.length === 0 && (item.held ? `${count(item.held, "message")} at the time` : "Nothing")}
        </dd>
        {cancelled + cancelledBelow > 0 && (
          <>
            <dt>Cancelled</dt>
            <dd>
              {cancelled > 0 && <span class="line">{count(cancelled, "message")}</span>}
              {cancelledBelow > 0 && <span class="line">{count(cancelledBelow, "message")} that a subagent had not read</span>}
            </dd>
          </>
        )}
        {/* What is to be checked comes last, where a small screen shows it. */}
        {(turn || stop?.background) && <Account item={item} view={view} />}
      </dl>
      {current && !view.session?.closed && (canResume(view) || may("send")) && (
        <div class="actions">
          <Retry live={live} />
          {canResume(view) && view.session?.status !== "paused" && <Resume live={live} />}
          <span class="meta">{adviceFor(view)}</span>
        </div>
      )}
    </section>
  );
}

/** How each piece of background work ended, also where a rewind has folded the note away. */
function backgroundEnds(items: Item[]): CallReport[] {
  return items.flatMap((item) => (item.kind === "rewind" ? backgroundEnds(item.items) : (item.kind === "note" && item.note.background) || []));
}

function Account({ item: { turn, stop }, view: { log, session } }: { item: ItemOf<"ending">; view: View }) {
  const ended = backgroundEnds(log.items);
  const background = (stop?.background ?? []).map((id): Line => {
    const tool = session?.background?.find((work) => work.id === id)?.tool ?? "";
    return ended.find((report) => report.id === id) ?? { id, tool, status: "stopping", check: false, background: true };
  });
  const own = [...(turn?.calls ?? []), ...background];
  const calls = flatten(own);
  const ran = (call: Line) => call.status === "completed" || call.status === "failed";
  const replyCut = turn && log.replies.get(stepKey(turn))?.cut === "stop";
  const list = (some: Line[], otherwise: string) =>
    some.length === 0
      ? otherwise
      : some.map((call, i) => (
          <span class="line" key={i}>
            <b>{call.tool}</b>{" "}
            <span class="gist">
              <Exact text={own.includes(call) ? (log.calls.get(call.id)?.gist ?? "") : "in a subagent"} />
            </span>{" "}
            <span class="state" data-status={call.status}>
              {callStatusName(call.status)}
              {call.background && " in the background"}
            </span>
          </span>
        ));
  const finished = calls.filter(ran);
  // A deferred call outlasts its turn, so the other system may still act.
  const deferred = calls.filter((call) => call.status === "deferred");
  const cut = calls.filter((call) => !ran(call) && !deferred.includes(call));
  const doubtful = calls.filter((call) => call.check || call.survivors || call.status === "stopping");
  return (
    <>
      <dt>Finished</dt>
      <dd>
        {finished.length > mostUnfolded ? (
          <details>
            <summary>{count(finished.length, "call")}</summary>
            {list(finished, "")}
          </details>
        ) : (
          list(finished, "No calls")
        )}
      </dd>
      {deferred.length > 0 && (
        <>
          <dt>Handed over</dt>
          <dd>{list(deferred, "")}</dd>
        </>
      )}
      <dt>Cut</dt>
      <dd>{list(cut, replyCut ? "The reply; its text so far is kept" : "No calls")}</dd>
      <dt class={doubtful.length > 0 ? "warning" : undefined}>To check</dt>
      <dd>
        {list(doubtful, "Nothing was left half done")}
        <Survivors names={calls.flatMap((call) => call.survivors ?? [])} />
      </dd>
    </>
  );
}
