import { diffLines } from "diff";
import { useMemo } from "preact/hooks";
import type { FileChange } from "steerway";
import { count } from "./words";

const unseen = /((?![\n\t ])[\p{Cc}\p{Cf}\p{Z}\p{Default_Ignorable_Code_Point}])/u;
const padding = /((?<=\n)(?:[ \t]*\n){3,}|[ \t]{100,})/;
const mostLines = 2000;

/** Spells out the characters that could hide or reorder part of what a person approves. */
export function Exact({ text }: { text: string }) {
  const code = (c: string) => `U+${c.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}`;
  return <>{text.split(unseen).map((piece, i) => (i % 2 ? <StandIn key={i} text={piece} name={code(piece)} /> : piece))}</>;
}

/** Is like Exact, and also counts the runs of blanks that could push a part of the text out of sight. */
function Unpadded({ text }: { text: string }) {
  const name = (blanks: string) => (blanks.endsWith("\n") ? count(blanks.split("\n").length - 1, "blank line") : count(blanks.length, "space"));
  return <>{text.split(padding).map((piece, i) => (i % 2 ? <StandIn key={i} text={piece} name={name(piece)} /> : <Exact key={i} text={piece} />))}</>;
}

function StandIn({ text, name }: { text: string; name: string }) {
  return (
    <mark class={text.endsWith("\n") ? "lines" : undefined} data-text={text}>
      {name}
    </mark>
  );
}

/** Copies a selection inside a block as the text that the block stands for. */
function copyExactly(event: ClipboardEvent & { currentTarget: HTMLElement }) {
  const selection = getSelection();
  const range = selection?.isCollapsed === false ? selection.getRangeAt(0) : undefined;
  if (!range || !event.currentTarget.contains(range.commonAncestorContainer)) return;
  const copy = range.cloneContents();
  for (const standIn of copy.querySelectorAll<HTMLElement>("[data-text]")) standIn.replaceWith(standIn.dataset.text ?? "");
  event.clipboardData?.setData("text/plain", copy.textContent ?? "");
  event.preventDefault();
}

export function CallInput({ tool, input }: { tool: string; input?: unknown }) {
  if (!input || Object.keys(input).length === 0) return null;
  const { command, path, content, old, new: replacement } = input as Record<string, unknown>;
  const fields = Object.values(input).every((value) => typeof value === "string") && Object.keys(input).sort().join();
  // Any other shape is shown whole, so that no field goes unseen.
  if (tool === "run_command" && fields === "command") return <Code text={String(command)} kind="command" />;
  if (tool === "edit_file" && fields === "new,old,path") return <Diff path={String(path)} before={String(old)} after={String(replacement)} />;
  // Only the result says what the file held before, so these lines are not marked as added.
  if (tool === "write_file" && fields === "content,path") return <Lines title={`${path}, whole content`} lines={[{ Line: "span", text: String(content) }]} />;
  return <Code text={JSON.stringify(input, null, 2)} kind="input" />;
}

function Code({ text, kind }: { text: string; kind: string }) {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: A keyboard needs the focus here to scroll.
    <pre class={`code ${kind}`} tabIndex={0} onCopy={copyExactly}>
      <Unpadded text={text} />
    </pre>
  );
}

function Diff({ path, before, after }: { path: string; before: string; after: string }) {
  const lines = useMemo(() => {
    const whole = [
      { value: before, added: false, removed: true },
      { value: after, added: true, removed: false },
    ];
    const changes = diffLines(before, after, { maxEditLength: mostLines }) ?? whole.filter((side) => side.value);
    return changes.flatMap(({ value, added, removed }) => {
      const Line = added ? "ins" : removed ? "del" : "span";
      const sign = added ? "+" : removed ? "-" : " ";
      const texts = value.replace(/\n$/, "").split("\n").map((text) => `${sign}${text}\n`);
      // Beyond the limit a run of lines shares one element.
      return (texts.length > mostLines ? [texts.join("")] : texts).map((text) => ({ Line, text }) as const);
    });
  }, [before, after]);
  return <Lines title={path} lines={lines} />;
}

/** What a call did to a file, from the unified diff in its result. */
export function FileDiff({ file: { path, change, diff = "" } }: { file: FileChange }) {
  const hunks = diff.replace(/^--- .*\n\+\+\+ .*\n/, "");
  const lines = hunks.split(/(?<=\n)/).map((text) => ({ Line: text[0] === "+" ? "ins" : text[0] === "-" ? "del" : "span", text }) as const);
  return <Lines title={`${change} ${path}`} lines={lines} />;
}

function Lines({ title, lines }: { title: string; lines: readonly { Line: "ins" | "del" | "span"; text: string }[] }) {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: A keyboard needs the focus here to scroll.
    <pre class="code diff" tabIndex={0} onCopy={copyExactly}>
      <b data-text="">
        <Exact text={title} />
      </b>
      {lines.map(({ Line, text }, i) => (
        <Line key={i}>
          <Unpadded text={text.replace(/\r\n$/, "")} />
          {text.endsWith("\r\n") && (
            <>
              <span class="cr" title="This line ends in CRLF" data-text={"\r"} />
              {"\n"}
            </>
          )}
        </Line>
      ))}
    </pre>
  );
}
