import type { SessionInfo } from "../types.js";

/** Says whether a turn is open. */
export function isWorking(info: SessionInfo): boolean {
  if (info.status !== "paused") return info.status !== "idle";
  // A paused session may have one or not. An ended turn has an outcome, unless a rewind has cleared it.
  const isRewound = info.rewinding || info.rewound?.some(({ to }) => to > (info.turn_seq ?? 0));
  return info.turn > 0 && !info.outcome && !isRewound;
}
