import { useEffect, useState } from "preact/hooks";
import { count } from "./words";

/** A time as a datetime-local input has it, in the browser's zone. */
export function inputTime(time: number | string): string {
  const date = new Date(time);
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

/** The time that an input gives, if it is in the future. The server would take a past one for "now". */
export const futureTime = (input = "") => (Date.parse(input) > Date.now() ? new Date(input).toISOString() : undefined);

export const notInFuture = "Choose a date and a time in the future.";

export const timeName = (time: string) => new Date(time).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" });

/** How long it is until a time, as in "4 minutes". It stays up to date. */
export function useTimeLeft(until: string): string {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  const seconds = Math.max(0, Math.floor((Date.parse(until) - now) / 1000));
  if (seconds < 120) return count(seconds, "second");
  if (seconds < 7200) return count(Math.floor(seconds / 60), "minute");
  return seconds < 172_800 ? count(Math.floor(seconds / 3600), "hour") : count(Math.floor(seconds / 86_400), "day");
}
