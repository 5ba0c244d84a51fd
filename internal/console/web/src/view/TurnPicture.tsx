import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Receipt, TurnView } from "steerway";
import { resolvesQuestions } from "../state/grant";
import type { Live, View } from "../state/live";
import { type Log, type Place, stepKey } from "../state/log";
import { Icon } from "./Icon";
import { labelOf, outcomeName } from "./words";

const stepsShown = 5;
const chipsShown = 2;

/** The turn as a line of steps that runs into the two queues. */
export function TurnPicture({ live }: { live: Live }) {
  const view = live.view.value;
  const { turn } = view.log;
  const steps = turn ? Array.from({ length: turn.step }, (_, i) => ({ turn: turn.turn, step: i + 1 })).slice(-stepsShown) : [];
  // A scheduled message is in neither queue until its time.
  const due = view.inbox.filter((m) => !m.deliver_at);
  const nextStep = due.filter((m) => m.mode !== "followup");
  const nextTurn = due.filter((m) => m.mode === "followup");
  // Only a narrow screen folds it.
  const [unfolded, setUnfolded] = useState(false);
  const waiting = [nextStep.length > 0 && `${nextStep.length} unread`, nextTurn.length > 0 && `${nextTurn.length} in line`].filter(Boolean).join(", ");
  return (
    <section class="picture" aria-label="Turn" data-folded={!unfolded} ref={useTravel()}>
      <button type="button" class="quiet fold" title={unfolded ? "Fold the picture" : "Show the picture"} aria-expanded={unfolded} onClick={() => setUnfolded(!unfolded)}>
        {waiting || "Steps"} <Icon name="chevron" />
      </button>
      <div class="track">
        <h2>
          {turn ? `Turn ${turn.turn}` : "A turn"} <span>{turn ? headline(view, turn) : "is one task, done in steps"}</span>
        </h2>
        <ol class="steps">
          {steps.map((step) => {
            const now = view.turnOpen && step === steps.at(-1);
            return (
              <li key={stepKey(step)} data-state={now ? view.session?.status : "done"}>
                <p class="clip">
                  <b>{step.step}</b> {activity(view.log, step, now)}
                </p>
                <Chips messages={inStep(view.log.messages, step)} />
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

function inStep<T extends Partial<Place>>(subjects: Map<string, T>, { turn, step }: Place): T[] {
  return [...subjects.values()].filter((subject) => subject.turn === turn && subject.step === step);
}

function headline({ log, session }: View, turn: TurnView): string {
  if (turn.outcome) return outcomeName(turn.outcome);
  if (log.compacting) return "waits for a compaction";
  if (turn.retry_at) return "waits to retry";
  if (session?.status === "waiting") return `waits for ${resolvesQuestions() ? "your" : "an"} answer`;
  if (session?.status === "stopping" || session?.status === "paused") return `is ${session.status}`;
  if (session?.needs === "resume") return "waits for a paused subagent";
  // A turn is also let go of while its subagents work.
  if (!turn.taken && !session?.delegations.some((d) => d.status === "running")) return "waits for a worker";
  const answered = log.replies.get(stepKey(turn)) && inStep(log.calls, turn).length === 0;
  const detached = answered && [...log.calls.values()].some((call) => call.detached && call.status === "running");
  return detached ? "waits for a call in the background" : "is under way";
}

function activity(log: Log, step: Place, now: boolean): string {
  const reply = log.replies.get(stepKey(step));
  if (!reply && now) return "replying…";
  if (reply?.lost) return now && log.turn?.retry_at ? "will retry" : "no reply";
  if (reply?.cut) return "cut short";
  const calls = inStep(log.calls, step);
  const call = calls.find((c) => c.status === "running") ?? calls[0];
  return call ? call.tool + (calls.length > 1 ? ` +${calls.length - 1}` : "") : "reply";
}

function Chips({ messages }: { messages: Receipt[] }) {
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
