import type { TurnView } from "steerway";
import { may } from "../state/grant";
import type { Live } from "../state/live";
import { ChangedFile } from "./CallCard";
import { CodeBlock } from "./CodeBlock";
import { Copy } from "./Copy";
import { Dialog, openDialog, Problem } from "./Dialog";
import { focusComposer } from "./focus";
import { Icon } from "./Icon";
import { useLoaded } from "./useLoaded";
import { count } from "./words";

const retryableOutcomes = ["failed", "max_tokens", "max_steps"];

/** What an ended turn leaves besides its replies: its output, and its changes to files. */
export function TurnResult({ live, turn: { turn, output } }: { live: Live; turn: TurnView }) {
  return (
    <>
      {output !== undefined && (
        <section class="markdown" aria-label={`Output of turn ${turn}`}>
          <p class="meta">Output</p>
          <CodeBlock code={JSON.stringify(output, null, 2)} language="json" />
        </section>
      )}
      {may("inspect") && live.view.value.log.mayHaveChangedFiles(turn) && (
        <button type="button" class="quiet changes" onClick={() => openDialog(<Changes live={live} turn={turn} />)}>
          <Icon name="diff" /> Changes of turn {turn}
        </button>
      )}
    </>
  );
}

function Changes({ live, turn }: { live: Live; turn: number }) {
  const { value, problem } = useLoaded(() => live.remote.diff(turn), [turn]);
  const files = value?.files ?? [];
  return (
    <Dialog title={`Changes of turn ${turn}`} wide>
      <Problem text={problem && `Could not load the changes: ${problem}`} />
      {value && (
        <div class="heading">
          <p class="meta">The file tools changed {count(files.length, "file")}, subagents included. What commands changed is not shown.</p>
          {files.length > 0 && <Copy what="all changes" text={files.map(({ diff }) => diff ?? "").join("")} />}
        </div>
      )}
      {files.map((file) => (
        <ChangedFile key={file.path} file={file} />
      ))}
    </Dialog>
  );
}

/** Tries the last turn again, if it failed or reached a limit. */
export function Retry({ live }: { live: Live }) {
  const { session } = live.view.value;
  if (!may("send") || session?.status !== "idle" || session.closed || !retryableOutcomes.includes(session.outcome ?? "")) return null;
  const retry = () => {
    focusComposer();
    // With an id for the turn, a second click or a second tab retries nothing more.
    void live.act("retry", (s) => s.retry({ id: `retry-of-turn-${session.turn}` }));
  };
  return (
    <button type="button" class="primary" title="Ask the model again, without sending anything twice" onClick={retry}>
      <Icon name="retry" /> Retry
    </button>
  );
}
