import { useEffect, useState } from "preact/hooks";
import { explain } from "../state/client";

/** Loads a value, and again when `inputs` change. The last result stays until the next has come. */
export function useLoaded<T>(load: () => Promise<T>, inputs: unknown[]): { value?: T; problem?: string } {
  const [loaded, setLoaded] = useState<{ value?: T; problem?: string }>({});
  useEffect(() => {
    let wanted = true;
    load().then(
      (value) => wanted && setLoaded({ value }),
      (error) => wanted && setLoaded({ problem: explain(error) }),
    );
    return () => {
      wanted = false;
    };
  }, inputs);
  return loaded;
}
