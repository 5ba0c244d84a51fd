import type { CallReport, Usage } from "../api/types";
import { may } from "../state/grant";
import type { Live, View } from "../state/live";
import type { EndItem } from "../state/thread";
import { Survivors } from "./CallCard";
import { Exact } from "./CallInput";
import { focusComposer } from "./focus";
import { Icon } from "./Icon";
import { callStatusName, count, gistOf, labelOf, outcomeName } from "./words";

const mostUnfolded = 6;

export const canResume = (view: View) => may("control") && (view.session?.status === "paused" || view.inbox.some((m) => m.held));

/** The report that still describes the session: no turn has started since. */
export function currentReport({ thread }: View): EndItem | undefined {
  return thread.ending?.outcome === "completed" ? undefined : thread.ending;
}

export function Resume({ live }: { live: Live }) {
  const resume = () => {
    focusComposer();
    void live.act("resume", "POST", ["resume"]);
  };
  return (
    <button type="button" class="primary" onClick={resume}>
      <Icon name="play" /> Resume
    </button>
  );
}

function usageOf(usage?: Usage): string {
  if (!usage?.input && !usage?.output) return "no tokens reported";
  const cached = usage.cached ? ` (${usage.cached.toLocaleString("en")} cached)` : "";
  return `${count(usage.input, "token")} in${cached}, ${usage.output.toLocaleString("en")} out`;
}

const flatten = (calls: CallReport[] = []): CallReport[] => calls.flatMap((call) => [call, ...flatten(call.calls)]);

export function Ending({ live, item, view }: { live: Live; item: EndItem; view: View }) {
  const title = item.outcome ? `Turn ${item.turn} ${outcomeName(item.outcome)}` : "Stopped between turns";
  if (item.outcome === "completed") {
    return (
      <p class="rule">
        {title} · {usageOf(item.usage)}
      </p>
    );
  }
  const current = item === currentReport(view);
  const label = item.stop || item.outcome === "interrupted" ? "Stop report" : "Turn report";
  const held = current ? view.inbox.filter((m) => m.held) : [];
  const wereHeld = item.stop?.held?.length ?? 0;
  const cancelled = item.stop?.cancelled?.length ?? 0;
  const cancelledBelow = flatten(item.calls).flatMap((call) => call.cancelled ?? []).length;
  return (
    <section class="card report" data-outcome={item.outcome} aria-label={current ? label : undefined}>
      <h2>
        <Icon name="stop" /> {title} {item.outcome && <span class="meta">{usageOf(item.usage)}</span>}
      </h2>
      {item.reason && <p class="words">{item.reason}</p>}
      <dl>
        {(item.outcome || item.stop?.background) && <Account item={item} view={view} />}
        <dt>Held</dt>
        <dd>
          {held.map((m) => (
            <span key={m.id} class="chip" data-mode={m.mode}>
              <Icon name={m.mode} />
              <bdi class="clip">{labelOf(m)}</bdi>
            </span>
          ))}
          {held.length === 0 && (wereHeld ? `${count(wereHeld, "message")} at the time` : "Nothing")}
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
      </dl>
      {current && (canResume(view) || may("send")) && (
        <div class="actions">
          {canResume(view) && <Resume live={live} />}
          <span class="meta">{canResume(view) ? "Lets what is waiting go ahead." : "Send a message to carry on."}</span>
        </div>
      )}
    </section>
  );
}

function Account({ item, view: { thread, session } }: { item: EndItem; view: View }) {
  const background = (item.stop?.background ?? []).map((id): CallReport => {
    const { tool = "", status = "stopping", check, survivors } = { ...session?.background?.find((work) => work.id === id), ...thread.background.get(id) };
    return { id, tool, status, check, survivors, background: true };
  });
  const own = [...(item.calls ?? []), ...background];
  const calls = flatten(own);
  const ran = (call: CallReport) => call.status === "completed" || call.status === "failed";
  const replyCut = thread.items.some((i) => i.kind === "reply" && i.turn === item.turn && i.cut === "stop");
  const list = (some: CallReport[], otherwise: string) =>
    some.length === 0
      ? otherwise
      : some.map((call, i) => (
          <span class="line" key={i}>
            <b>{call.tool}</b>{" "}
            <span class="gist clip">
              <Exact text={own.includes(call) ? gistOf(thread.calls.get(call.id)?.input) : "in a subagent"} />
            </span>{" "}
            <span class="state" data-status={call.status}>
              {callStatusName(call.status)}
              {call.background && " in the background"}
            </span>
          </span>
        ));
  const finished = calls.filter(ran);
  const cut = calls.filter((call) => !ran(call));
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
