/** Each signal gets one real listener, since Node warns of more than ten, and a step can have more calls. */
const listeners = new WeakMap<AbortSignal, Set<() => void>>();

/** Calls `listener` once `signal` is aborted, also if it already is. Returns the way to stop listening. */
export function onAbort(signal: AbortSignal | undefined, listener: () => void): () => void {
  if (signal?.aborted) listener();
  if (!signal || signal.aborted) return () => {};
  const all = listeners.get(signal) ?? new Set();
  if (!listeners.has(signal)) {
    listeners.set(signal, all);
    signal.addEventListener("abort", () => {
      for (const each of all) each();
    });
  }
  all.add(listener);
  return () => all.delete(listener);
}

/** Returns early once `signal` is aborted. */
export function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(() => {
      unlisten();
      resolve();
    }, ms);
    const unlisten = onAbort(signal, () => {
      clearTimeout(timer);
      resolve();
    });
  });
}

/** Settles as `work` does, or with undefined once `signal` is aborted, even if `work` ignores it. */
export function until<T>(signal: AbortSignal, work: Promise<T>): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const unlisten = onAbort(signal, () => resolve(undefined));
    work.then(resolve, reject).finally(unlisten);
  });
}

/**
 * A controller that also follows `signals`, until it is aborted. In Node 20, `AbortSignal.any` leaks
 * on a long-lived signal, and its result can be collected before it fires.
 */
export function following(...signals: (AbortSignal | undefined)[]): AbortController {
  const controller = new AbortController();
  for (const signal of signals) {
    const unlisten = onAbort(signal, () => controller.abort(signal?.reason));
    onAbort(controller.signal, unlisten);
  }
  return controller;
}
