import { useEffect, useState } from "preact/hooks";

export function Countdown({ until }: { until: string }) {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 500);
    return () => clearInterval(timer);
  }, []);
  const seconds = Math.ceil((Date.parse(until) - now) / 1000);
  return <b class="countdown" role="timer">{seconds > 0 ? `Retrying in ${seconds} s.` : "Ready to retry."}</b>;
}
