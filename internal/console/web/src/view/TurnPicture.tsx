import { useLayoutEffect, useRef } from "preact/hooks";
import type { Content, Mode, Receipt } from "../api/types";
import { resolvesQuestions } from "../state/grant";
import type { Live, View } from "../state/live";
import type { Step } from "../state/thread";
import { Icon } from "./Icon";
import { labelOf, outcomeName } from "./words";

const stepsShown = 5;
const chipsShown = 2;

/** The turn as a line of steps that runs into the two queues. */
export function TurnPicture({ live }: { live: Live }) {
  const view = live.view.value;
  const { turn } = view.thread;
  const steps = turn?.steps.slice(-stepsShown) ?? [];
  const nextStep = view.inbox.filter((m) => m.mode !== "followup");
  const nextTurn = view.inbox.filter((m) => m.mode === "followup");
  return (
    <section class="picture" aria-label="Turn" ref={useTravel()}>
      <div class="track">
        <h2>
          {turn ? `Turn ${turn.turn}` : "A turn"} <span>{turn ? headline(view) : "is one task, done in steps"}</span>
        </h2>
        <ol class="steps">
          {steps.map((step) => {
            const now = view.turnOpen && step === steps.at(-1);
            return (
              <li key={step.reply.key} data-state={now ? view.session?.status : "done"}>
                <p class="clip">
                  <b>{step.step}</b> {activity(step, now)}
                </p>
                <Chips messages={step.messages} />
              </li>
            );
          })}
          {!turn &&
            ["think", "use tools", "answer"].map((text, i) => (
              <li key={text} data-state="example">
                <p class="clip">
                  <b>{i + 1}</b> {text}
                </p>
              </li>
            ))}
        </ol>
      </div>
      <div class="queue" data-mode="steer" data-filled={nextStep.length > 0}>
        <h2>Next step {nextStep.length > 0 && <span>{nextStep.length} unread</span>}</h2>
        <div class="slot">
          <p class="caption">
            <b data-mode="steer">Steer</b> changes course.
          </p>
          <p class="caption">
            <b data-mode="inject">Context</b> only informs.
          </p>
          <p class="when">Read together, before it goes on</p>
          <Chips messages={nextStep} />
        </div>
      </div>
      <div class="queue" data-mode="followup" data-filled={nextTurn.length > 0}>
        <h2>Next turn {nextTurn.length > 0 && <span>{nextTurn.length} in line</span>}</h2>
        <div class="slot">
          <p class="caption">
            <b data-mode="followup">Queue</b> adds a follow-up: a task for after this one.
          </p>
          <p class="when">One turn each, in this order</p>
          <Chips messages={nextTurn} />
        </div>
      </div>
    </section>
  );
}

function headline({ thread, session }: View): string {
  if (thread.turn?.outcome) return outcomeName(thread.turn.outcome);
  if (thread.compacting) return "waits for a compaction";
  if (thread.retry) return "waits to retry";
  if (session?.status === "waiting") return `waits for ${resolvesQuestions() ? "your" : "an"} answer`;
  if (session?.status === "stopping" || session?.status === "paused") return `is ${session.status}`;
  // A turn is also let go of while its subagents work.
  if (thread.untaken && !session?.delegations?.some((d) => d.status === "running")) return "waits for a worker";
  const last = thread.turn?.steps.at(-1);
  const answered = last && !last.reply.open && last.calls.length === 0;
  const detached = answered && [...thread.calls.values()].some((call) => call.detached && call.status === "running");
  return detached ? "waits for a call in the background" : "is under way";
}

function activity(step: Step, now: boolean): string {
  if (step.failure?.overflow) return "did not fit";
  if (step.failure) return now && step.failure.retryAt ? "will retry" : "failed";
  if (step.reply.open) return "replying…";
  if (step.reply.cut) return "cut short";
  const call = step.calls.find((c) => c.status === "running") ?? step.calls[0];
  return call ? call.tool + (step.calls.length > 1 ? ` +${step.calls.length - 1}` : "") : "reply";
}

function Chips({ messages }: { messages: (Content & { id: string; mode: Mode } & Pick<Receipt, "held">)[] }) {
  const shown = messages.slice(0, chipsShown);
  return (
    <div class="chips">
      {shown.map((m) => (
        <span key={m.id} class="chip" data-chip={m.id} data-mode={m.mode} data-held={m.held}>
          <Icon name={m.held ? "pause" : m.mode} />
          <bdi class="clip">{labelOf(m, 80)}</bdi>
          {m === shown.at(-1) && messages.length > chipsShown && <b>+{messages.length - chipsShown}</b>}
        </span>
      ))}
    </div>
  );
}

/** Slides a chip from where it last stood, when another step or queue takes it or its queue moves up. */
function useTravel() {
  const root = useRef<HTMLElement>(null);
  const places = useRef(new Map<string | undefined, { chip: Element; width: number; x: number; y: number }>());
  useLayoutEffect(() => {
    const before = places.current;
    places.current = new Map();
    const still = matchMedia("(prefers-reduced-motion: reduce)").matches;
    for (const chip of root.current?.querySelectorAll<HTMLElement>("[data-chip]") ?? []) {
      // Unlike the chip's own box, these leave out a slide that is under way.
      const box = chip.offsetParent?.getBoundingClientRect();
      if (!box) continue;
      const to = { chip, width: innerWidth, x: box.x + chip.offsetLeft, y: box.y + chip.offsetTop };
      const from = before.get(chip.dataset.chip);
      places.current.set(chip.dataset.chip, to);
      if (still || from?.width !== to.width || (from.chip === chip && from.y === to.y)) continue;
      const translate = [`${from.x - to.x}px ${from.y - to.y}px`, "0 0"];
      chip.animate({ translate }, { duration: 700, easing: "cubic-bezier(.4, 0, .1, 1)" });
    }
  });
  return root;
}
