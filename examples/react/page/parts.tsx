import { useState } from "react";
import type { LiveSession } from "steerway/react";

/** Awaits an action, and resolves with whether it succeeded. */
type Attempt = (action: Promise<unknown>) => Promise<boolean>;

/** Returns an `Attempt`, and why the latest one failed, if it did. */
export function useAttempt(): [Attempt, Error | undefined] {
  const [error, setError] = useState<Error>();
  async function attempt(action: Promise<unknown>) {
    const failure = await action.then(() => undefined, (error: Error) => error);
    setError(failure);
    return !failure;
  }
  return [attempt, error];
}

export function Pending({ live, attempt }: { live: LiveSession; attempt: Attempt }) {
  return live.pending.map(({ id, text, waits, held }) => (
    <li key={id} className="pending">
      <p>{text}</p>
      <small>{waits}</small>
      <button type="button" onClick={() => attempt(live.cancel(id))}>Cancel</button>
      {held && <button type="button" onClick={() => attempt(live.session.resume())}>Resume</button>}
    </li>
  ));
}

export function Approval({ tool, input, decide }: { tool: string; input: unknown; decide: (approved: boolean) => void }) {
  return (
    <>
      <p>{`Run ${tool} with ${JSON.stringify(input)}?`}</p>
      <button type="button" onClick={() => decide(true)}>Approve</button>
      <button type="button" onClick={() => decide(false)}>Decline</button>
    </>
  );
}

interface ComposerProps {
  live: LiveSession;
  attempt: Attempt;
  send: (text: string) => Promise<unknown>;
  /** The text of the message that is being edited, and how to leave it as it is. */
  draft?: string;
  leave?: () => void;
}

export function Composer({ live, attempt, send, draft, leave }: ComposerProps) {
  const [text, setText] = useState(draft ?? "");
  async function submit(how: (text: string) => Promise<unknown>) {
    if (!text.trim()) return;
    setText("");
    if (!(await attempt(how(text)))) setText((typed) => typed || text);
  }
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        void submit(send);
      }}
    >
      <input aria-label="Message" placeholder="Where is order 1042?" value={text} onChange={(event) => setText(event.target.value)} />
      <button type="submit">{draft !== undefined ? "Save" : live.working ? "Steer" : "Send"}</button>
      {draft !== undefined && <button type="button" onClick={leave}>Keep as it was</button>}
      {live.working && <button type="button" onClick={() => submit(live.queue)}>Queue</button>}
      {live.working && <button type="button" onClick={() => attempt(live.stop())}>Stop</button>}
    </form>
  );
}
