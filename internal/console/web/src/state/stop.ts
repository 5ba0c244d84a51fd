import { signal } from "@preact/signals";
import { delay, failure, hasCode, isRefusal, newClient, newID } from "./client";
import type { Live, View } from "./live";
import { token } from "./token";

const patience = 10_000;
const retryGap = 1000;
const mostTries = 30;

/** Whether a stop would end anything. */
export const hasWork = ({ turnOpen, session }: View) => turnOpen || Boolean(session?.compacting || session?.background?.some((work) => !work.stopping));

/** Stopper sends a session's stops. Each goes at once, and names the turn that the person saw. */
export class Stopper {
  readonly isUnderWay = signal(false);
  private readonly live: Live;
  /** What the last stop was for. The view shows its end a moment later, and a press in between must add no stop. */
  private stopped = "";

  constructor(live: Live) {
    this.live = live;
  }

  async stop() {
    const { live } = this;
    const view = live.view.peek();
    const { session, log, inbox, turnOpen } = view;
    const turn = turnOpen ? (log.turn?.turn ?? session?.turn) : undefined;
    const target = turn ? `turn ${turn}` : `seq ${session?.seq}`;
    // A page that is not following the session cannot know that there is nothing to stop.
    const isBlind = live.link.peek() === "lost" || (!session && live.isStarted && live.link.peek() !== "missing");
    const isNeeded = isBlind || hasWork(view) || inbox.some((m) => !m.held && !m.deliver_at);
    if (!isNeeded || this.isUnderWay.peek() || (target === this.stopped && !isBlind)) return;
    this.isUnderWay.value = true;
    live.problem.value = "";
    if (await this.request(turn)) this.stopped = target;
    this.isUnderWay.value = false;
  }

  /** Only a stop that names its turn is repeated: any other could meet work that began since. */
  private async request(turn?: number): Promise<boolean> {
    const { live } = this;
    const [id, used] = [newID(), token.peek()];
    for (let tries = 1; token.peek() === used; tries++) {
      try {
        await newClient(AbortSignal.timeout(patience)).session(live.id).interrupt({ id, turn });
        live.problem.value = "";
        return true;
      } catch (error) {
        const again = Boolean(turn) && !isRefusal(error) && tries < mostTries;
        if (hasCode(error, "turn_mismatch")) live.problem.value = `Turn ${turn} had already ended, so nothing was stopped.`;
        else live.problem.value = failure("stop", error) + (again ? " Trying again…" : "");
        if (!again) return false;
      }
      await delay(retryGap);
    }
    return false;
  }
}
