import { SugarHigh, tokenize } from "sugar-high/core";
import { lang, languages } from "sugar-high/lang";
import { Copyable } from "./Copy";

/** A block that streams is coloured anew for each piece, so a longer one stays plain. */
const longestColoured = 20_000;
const colouredTypes = ["keyword", "string", "class", "property", "entity", "comment"];

export function CodeBlock({ code, language = "" }: { code: string; language?: string }) {
  return (
    <Copyable what="code" text={code}>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: A keyboard needs the focus here to scroll. */}
      <pre tabIndex={0}>
        <code>{coloured(code, language)}</code>
      </pre>
    </Copyable>
  );
}

function coloured(code: string, language: string) {
  const id = lang(language.split(/\s/)[0]);
  const syntax = languages.find((known) => known.id === id)?.config;
  if (!syntax || code.length > longestColoured) return code;
  return tokenize(code, syntax).map(([number, text], i) => {
    const type = SugarHigh.TokenTypes[number];
    return colouredTypes.includes(type) ? (
      <span key={i} data-token={type}>
        {text}
      </span>
    ) : (
      text
    );
  });
}
