import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { Icon } from "./Icon";

const noticeTime = 1500;

/** A button that copies `text`. A page that is served over plain HTTP may not write to the clipboard, and has none. */
export function Copy({ what, text }: { what: string; text: string }) {
  const [notice, setNotice] = useState("");
  const copy = async () => {
    setNotice(await navigator.clipboard.writeText(text).then(() => "Copied", () => "Not copied"));
    setTimeout(() => setNotice(""), noticeTime);
  };
  return isSecureContext ? (
    <button type="button" class="quiet copy" aria-label={`Copy ${what}`} title={`Copy ${what}`} onClick={copy}>
      <span aria-live="polite">{notice}</span>
      <Icon name="copy" />
    </button>
  ) : null;
}

/** Puts a Copy button in the corner of a block. */
export function Copyable({ what, text, children }: { what: string; text: string; children: ComponentChildren }) {
  return (
    <div class="copyable">
      {children}
      <Copy what={what} text={text} />
    </div>
  );
}
