import type { CallReport, DeferredCall } from "steerway";
import { client } from "../state/client";
import { may } from "../state/grant";
import type { Live } from "../state/live";
import { Output, Survivors } from "./CallCard";
import { Exact } from "./CallInput";
import { callStatusName } from "./words";

/** The work that goes on after its call's result, across turns: in the background here, or deferred to another system. */
export function RunningInBackground({ live }: { live: Live }) {
  const { session, log } = live.view.value;
  const running = session?.background ?? [];
  const deferred = session?.deferred ?? [];
  if (running.length + deferred.length === 0) return null;
  return (
    <section class="call" aria-label="In the background">
      {running.map(({ id, tool, input, stopping }) => (
        <div class="head" key={id}>
          <Title tool={tool} gist={log.calls.get(id)?.gist ?? JSON.stringify(input)} />
          <span class="state" data-status="running">
            {stopping ? "stopping" : "running in the background"}
          </span>
          {!stopping && may("stop") && (
            <button type="button" class="quiet" onClick={() => live.act("cancel it", (s) => s.cancelCall(id))}>
              Cancel call
            </button>
          )}
        </div>
      ))}
      {deferred.map((call) => (
        <Deferred key={`${call.session} ${call.id}`} live={live} call={call} />
      ))}
    </section>
  );
}

function Deferred({ live, call: { id, session, tool, note, expires } }: { live: Live; call: DeferredCall }) {
  const cancel = () => live.act("cancel it", () => client.peek().session(session).cancelCall(id));
  return (
    <div class="head">
      <Title tool={tool} gist={note} />
      <span class="state" data-status="deferred">
        waits for another system{expires && ` until ${new Date(expires).toLocaleString("en", { month: "short", day: "numeric", hour: "numeric", minute: "numeric" })}`}
      </span>
      {may("stop") && (
        <button type="button" class="quiet" title="Stop waiting. The other system is not told." onClick={cancel}>
          Cancel call
        </button>
      )}
    </div>
  );
}

export function BackgroundEnded({ report, gist, output }: { report: CallReport; gist?: string; output?: string }) {
  return (
    <article class="call">
      <div class="head">
        <Title tool={report.tool} gist={gist} />
        <span class="state" data-status={report.status}>
          {callStatusName(report.status)} in the background
        </span>
      </div>
      {output && <Output text={output} isCommand follow />}
      <Survivors names={report.survivors} />
    </article>
  );
}

function Title({ tool, gist = "" }: { tool: string; gist?: string }) {
  return (
    <p class="sealed">
      <b>{tool}</b>{" "}
      <span class="gist clip">
        <Exact text={gist} />
      </span>
    </p>
  );
}
