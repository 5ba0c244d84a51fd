import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { CallView, FileChange, SessionInfo } from "steerway";
import { may, scopeFor } from "../state/grant";
import type { Live } from "../state/live";
import { linkTo } from "../state/route";
import { activities } from "../state/subagents";
import { CallInput, Exact, FileDiff } from "./CallInput";
import { Copyable } from "./Copy";
import { Icon } from "./Icon";
import { SubagentProgress } from "./Subagent";
import { callStatusName } from "./words";

const drawnInputs = ["run_command", "edit_file", "write_file"];

export function CallCard({ live, item, session }: { live: Live; item: CallView; session?: SessionInfo }) {
  const [chosen, choose] = useState<boolean>();
  const running = item.status === "running";
  const output = running ? live.streamed("output", item.id).value : item.output;
  const asking = session?.questions.find((q) => q.call === item.id && q.session === session.id);
  const awaited = asking ?? (item.subagent ? session?.questions.find((q) => `${q.session}~`.startsWith(`${item.subagent}~`)) : undefined);
  const drawn = drawnInputs.includes(item.tool);
  const worthALook = drawn || item.files ? item.status !== "pending" : item.status === "failed" || (running && Boolean(output));
  const open = may("inspect") && (chosen ?? worthALook);
  const isCommand = item.tool === "run_command";
  const paused = running && item.subagent && activities.value[item.subagent]?.status === "paused";
  const cancel = () => live.act("cancel it", (s) => s.cancelCall(item.id));
  return (
    <article class="call" data-call={item.id}>
      <div class="head">
        {may("inspect") ? (
          <button type="button" class="toggle" aria-expanded={open} onClick={() => choose(!open)}>
            <Icon name="chevron" />
            <b>{item.tool}</b>{" "}
            <span class="gist clip">
              <Exact text={item.gist ?? ""} />
            </span>
          </button>
        ) : (
          <p class="sealed" title="Inputs and outputs are shown only with the scope inspect">
            <b>{item.tool}</b> <span class="meta clip">details hidden</span>
          </p>
        )}
        <span class="state" data-status={awaited ? "waiting" : paused ? "paused" : item.status}>
          {awaited ? `waiting for ${may(scopeFor(awaited)) ? "you" : "someone"}` : paused ? "paused" : statusOf(item, session)}
        </span>
        {item.subagent && <a href={linkTo(item.subagent)}>Open subagent</a>}
        {running && !asking && may("stop") && (
          <button type="button" class="quiet" onClick={cancel}>
            {item.subagent ? "Cancel subagent" : "Cancel call"}
          </button>
        )}
      </div>
      {open && !item.files && <CallInput tool={item.tool} input={item.input} />}
      {open && item.files && !drawn && (
        <details>
          <summary class="note">Input</summary>
          <CallInput tool={item.tool} input={item.input} />
        </details>
      )}
      {open && item.files?.map((file, i) => <ChangedFile key={i} file={file} />)}
      {open && item.malformed && <Output text={item.malformed} />}
      {output && <Output text={output} isCommand={isCommand} follow={running || isCommand} hidden={!open} />}
      {item.subagent && <SubagentProgress live={live} subagent={item.subagent} />}
      {item.standing_approval && <p class="note">Approved by an earlier Always allow.</p>}
      {item.is_effect && <p class="note">The agent’s own code made this call, not the model.</p>}
      {item.words && <p class={item.check || item.survivors ? "note warning" : "note"}>{item.words}</p>}
    </article>
  );
}

export function ChangedFile({ file }: { file: FileChange }) {
  return (
    <Copyable what="diff" text={file.diff ?? ""}>
      <FileDiff file={file} />
    </Copyable>
  );
}

export function Survivors({ names }: { names?: string[] }) {
  if (!names?.length) return null;
  return (
    <p class="note warning">
      Could not be ended, and may still run: <Exact text={names.join(", ")} />
    </p>
  );
}

function statusOf({ id, status, stopping, detached }: CallView, session?: SessionInfo): string {
  // A note further on says what became of it.
  if (status === "deferred" && !session?.deferred?.some((call) => call.id === id && call.session === session.id)) return "was deferred";
  if (status !== "running") return callStatusName(status);
  if (stopping) return "cancelling";
  return detached ? "running in the background" : "running";
}

// biome-ignore lint/suspicious/noControlCharactersInRegex: These are the codes that colour or clear a line.
const lineCodes = /\x1b\[[\d;:?]*[mKGhl]/g;

/** Drops a command's colours, and keeps the last state of a line that it redrew. */
function asOnScreen(output: string): string {
  const lastState = (line: string) => line.split("\r").findLast(Boolean) ?? "";
  return output.replace(lineCodes, "").split("\n").map(lastState).join("\n");
}

export function Output({ text, isCommand, follow, hidden }: { text: string; isCommand?: boolean; follow?: boolean; hidden?: boolean }) {
  const shown = useMemo(() => (isCommand ? asOnScreen(text) : text), [text, isCommand]);
  const box = useRef<HTMLPreElement>(null);
  const atEnd = useRef(true);
  const top = useRef(0);
  useLayoutEffect(() => {
    if (!follow || !atEnd.current || !box.current) return;
    box.current.scrollTop = box.current.scrollHeight;
    top.current = box.current.scrollTop;
  });
  const scrolled = ({ currentTarget: pre }: { currentTarget: HTMLElement }) => {
    // Text that grows or wraps anew leaves the end too, but only a reader moves up.
    const movedUp = pre.scrollTop < top.current;
    top.current = pre.scrollTop;
    atEnd.current = pre.scrollHeight - pre.scrollTop - pre.clientHeight < 24 || (atEnd.current && !movedUp);
  };
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: A keyboard needs the focus here to scroll.
    <pre class="code output" ref={box} tabIndex={0} hidden={hidden} aria-live="off" onScroll={scrolled}>
      {shown}
    </pre>
  );
}
