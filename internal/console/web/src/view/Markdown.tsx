import DOMPurify from "dompurify";
import { Marked, type Token, Tokenizer } from "marked";
import { render } from "preact";
import { useErrorBoundary, useLayoutEffect, useRef } from "preact/hooks";
import { CodeBlock } from "./CodeBlock";

/** Escapes the bars that would give a table's row too many cells, since Markdown drops those: first the bars in code, then the last ones. */
function fitRow(row: string, columns: number): string {
  const bar = /(?<!\\)\|/g;
  const cellsOf = (line: string) => line.trim().replace(/^\||(?<!\\)\|$/g, "").split(bar);
  if (cellsOf(row).length <= columns) return row;
  const cells = cellsOf(row.replace(/`[^`]+`/g, (span) => span.replace(bar, "\\|")));
  return `|${[...cells.slice(0, columns - 1), cells.slice(columns - 1).join("\\|")].join("|")}|`;
}

const marked = new Marked({
  tokenizer: {
    // With no tokenizer for HTML, it is text like any other.
    html: () => undefined,
    tag: () => undefined,
    table(source) {
      const table = Tokenizer.prototype.table.call(this, source);
      if (!table) return undefined;
      const fitted = table.raw.replace(/.+/g, (row) => fitRow(row, table.header.length));
      return fitted === table.raw ? table : { ...table, ...Tokenizer.prototype.table.call(this, fitted), raw: table.raw };
    },
  },
  renderer: {
    image(image) {
      const text = `[image: ${image.text || image.href}]`;
      return this.link({ ...image, type: "link", tokens: [{ type: "text", raw: text, text }] });
    },
    checkbox: ({ checked }) => (checked ? "☑ " : "☐ "),
  },
});

const tags = "a blockquote br code del em h1 h2 h3 h4 h5 h6 hr li ol p pre strong table tbody td th thead tr ul";

function nodesOf(block: Token): Node[] {
  const fragment = DOMPurify.sanitize(marked.parser([block]), {
    ALLOWED_TAGS: tags.split(" "),
    ALLOWED_ATTR: ["href", "start", "align"],
    ADD_URI_SAFE_ATTR: ["start", "align"],
    ALLOWED_URI_REGEXP: /^(?:https?:\/\/|mailto:)/i,
    RETURN_DOM_FRAGMENT: true,
  });
  if (!fragment) return [];
  for (const link of fragment.querySelectorAll("a")) {
    if (URL.canParse(link.href)) Object.assign(link, { target: "_blank", rel: "noopener noreferrer" });
    else link.replaceWith(...link.childNodes);
  }
  for (const table of fragment.querySelectorAll("table")) table.tabIndex = 0;
  // Each block of code has become one pre, in the same order.
  const plain = [...fragment.querySelectorAll("pre")];
  marked.walkTokens([block], (token) => {
    if (token.type !== "code") return;
    const holder = document.createElement("div");
    render(<CodeBlock code={token.text} language={token.lang} />, holder);
    plain.shift()?.replaceWith(holder);
  });
  return [...fragment.childNodes];
}

export function Markdown({ text }: { text: string }) {
  // Nesting can be deep enough to overflow the parser's stack.
  const [unparsed] = useErrorBoundary();
  return unparsed ? <p class="words">{text}</p> : <Blocks text={text} />;
}

/** Draws again only from the first block that changed, so streaming stays cheap and keeps a selection. */
function Blocks({ text }: { text: string }) {
  const root = useRef<HTMLDivElement>(null);
  const drawn = useRef<{ raw: string; links: string; nodes: Node[] }[]>([]);
  useLayoutEffect(() => {
    const blocks = marked.lexer(text);
    // A link's definition changes the blocks that came before it.
    const links = JSON.stringify(blocks.links);
    const changed = drawn.current.findIndex((old, i) => old.raw !== blocks[i]?.raw || old.links !== links);
    const stale = changed < 0 ? [] : drawn.current.splice(changed);
    for (const node of stale.flatMap((old) => old.nodes)) root.current?.removeChild(node);
    for (const block of blocks.slice(drawn.current.length)) {
      const nodes = nodesOf(block);
      drawn.current.push({ raw: block.raw, links, nodes });
      root.current?.append(...nodes);
    }
  }, [text]);
  return <div class="markdown" ref={root} />;
}
