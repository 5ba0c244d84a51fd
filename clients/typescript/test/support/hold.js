import { once } from "node:events";

/** A known point at which a fake waits: it awaits `here()`, and the test awaits `reached` and calls `release()`. */
export function hold() {
  const point = {};
  let arrive;
  point.reached = new Promise((resolve) => {
    arrive = resolve;
  });
  const released = new Promise((resolve) => {
    point.release = resolve;
  });
  point.here = (value) => {
    arrive(value);
    return released;
  };
  return point;
}

/** Rejects once the signal is aborted, as a well-behaved tool does. */
export async function aborted(signal) {
  if (!signal.aborted) await once(signal, "abort");
  throw signal.reason;
}
