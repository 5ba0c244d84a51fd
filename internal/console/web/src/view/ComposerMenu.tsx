import { useRef, useState } from "preact/hooks";
import type { Desk } from "../state/desk";
import { attach } from "./Attachments";
import { focusComposer } from "./focus";
import { Icon } from "./Icon";
import { inputTime } from "./time";

const hour = 3_600_000;

/** The ways of sending that a newcomer does not need. A subagent takes no scheduled message. */
export function ComposerMenu({ desk, inSubagent }: { desk: Desk; inSubagent: boolean }) {
  const [open, setOpen] = useState(false);
  const opener = useRef<HTMLButtonElement>(null);
  const picker = useRef<HTMLInputElement>(null);
  const choices = [
    { name: "Attach files", icon: "file", offered: true, choose: () => picker.current?.click() },
    { name: "Ask a side question", icon: "aside", offered: true, choose: () => desk.edit({ purpose: "aside" }) },
    { name: "Send later", icon: "clock", offered: !inSubagent, choose: () => desk.edit({ purpose: "later", time: inputTime(Date.now() + hour) }) },
  ] as const;
  const picked = ({ currentTarget: input }: { currentTarget: HTMLInputElement }) => {
    void attach(desk, [...(input.files ?? [])]);
    input.value = "";
  };
  const toggle = () => {
    // Safari gives a clicked button no focus, and the menu closes when it loses the focus.
    opener.current?.focus();
    setOpen(!open);
  };
  const press = (event: KeyboardEvent) => {
    if (event.key !== "Escape") return;
    setOpen(false);
    opener.current?.focus();
  };
  const leave = (event: FocusEvent & { currentTarget: HTMLElement }) => event.currentTarget.contains(event.relatedTarget as Node | null) || setOpen(false);
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: The events are those of the buttons inside.
    <div class="ways" onKeyDown={press} onFocusOut={leave} onMouseDown={(event) => event.preventDefault()}>
      <button type="button" class="quiet" ref={opener} aria-label="More ways to send" title="Files, side question, send later" aria-expanded={open} onClick={toggle}>
        <Icon name="plus" />
      </button>
      <div hidden={!open}>
        {choices.map(({ name, icon, offered, choose }) => (
          <button
            type="button"
            key={name}
            hidden={!offered}
            onClick={() => {
              focusComposer();
              choose();
            }}
          >
            <Icon name={icon} /> {name}
          </button>
        ))}
      </div>
      <input type="file" ref={picker} hidden multiple onChange={picked} />
    </div>
  );
}
