import { may } from "../state/grant";
import type { Live } from "../state/live";
import type { BackgroundItem, CallItem } from "../state/thread";
import { Output, Survivors } from "./CallCard";
import { Exact } from "./CallInput";
import { callStatusName, gistOf } from "./words";

/** The work that goes on after its call's result, across turns. */
export function RunningInBackground({ live }: { live: Live }) {
  const running = live.view.value.session?.background ?? [];
  if (running.length === 0) return null;
  return (
    <section class="call" aria-label="In the background">
      {running.map(({ id, tool, input, stopping }) => (
        <div class="head" key={id}>
          <Title tool={tool} gist={gistOf(input)} />
          <span class="state" data-status="running">
            {stopping ? "stopping" : "running in the background"}
          </span>
          {!stopping && may("control") && (
            <button type="button" class="quiet" onClick={() => live.act("cancel it", "POST", ["calls", id, "cancel"])}>
              Cancel call
            </button>
          )}
        </div>
      ))}
    </section>
  );
}

export function BackgroundEnded({ item, call }: { item: BackgroundItem; call?: CallItem }) {
  return (
    <article class="call">
      <div class="head">
        <Title tool={item.tool} gist={gistOf(call?.input)} />
        <span class="state" data-status={item.status}>
          {callStatusName(item.status)} in the background
        </span>
      </div>
      {item.output && <Output text={item.output} isCommand follow />}
      <Survivors names={item.survivors} />
    </article>
  );
}

function Title({ tool, gist }: { tool: string; gist: string }) {
  return (
    <p class="sealed">
      <b>{tool}</b>{" "}
      <span class="gist clip">
        <Exact text={gist} />
      </span>
    </p>
  );
}
