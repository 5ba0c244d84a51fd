import { useEffect, useState } from "preact/hooks";

const noticeTime = 4000;
const readingTime = 700;

const buttonAt = ({ target }: Event) => (target instanceof Element ? target.closest("button") : null);

/** A button's own words, without the hint at a key that may stand beside them. */
const labelOf = (button: Element) => [...button.childNodes].flatMap((node) => (node instanceof Text ? node.data : [])).join("");

const isIn = (box: DOMRect, { clientX: x, clientY: y }: MouseEvent) => x >= box.left && x < box.right && y >= box.top && y < box.bottom;

/**
 * Keeps a click to the button that the person aimed at. The conversation changes by itself, and can put another button, or
 * another label, under a pointer that is at rest or in the middle of a double click.
 */
export function guardClicks() {
  /** Where the pointer has been since it came onto a button. A click uses the button up, since the person expects a change then. */
  let aim: { box: DOMRect; button?: Element; label?: string } | undefined;
  let first: Element | null = null;

  addEventListener("pointermove", (event) => {
    if (aim && isIn(aim.box, event)) return;
    const button = event.pointerType === "mouse" && buttonAt(event);
    aim = button ? { box: button.getBoundingClientRect(), button, label: labelOf(button) } : undefined;
  });
  for (const ownChange of ["wheel", "keydown"]) addEventListener(ownChange, () => (aim = undefined), { passive: true });

  const guard = (event: MouseEvent) => {
    const button = buttonAt(event);
    if (event.detail <= 1) first = button;
    if (!button) return;
    const wasReplaced = event.detail === 1 && aim?.button && isIn(aim.box, event) && (aim.button !== button || aim.label !== labelOf(button));
    aim = { box: button.getBoundingClientRect() };
    if (wasReplaced) {
      first = null;
      say("That button changed under the pointer, so nothing was done. Look, and press again.");
    }
    if (button === first && button.ariaDisabled !== "true") return;
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener("click", guard, { capture: true });
}

/** Shows a brief notice above the page and its dialogs, where it moves nothing. */
function say(textContent: string) {
  const notice = Object.assign(document.createElement("p"), { className: "toast", role: "alert", popover: "manual", textContent });
  document.body.append(notice);
  notice.showPopover();
  setTimeout(() => notice.remove(), noticeTime);
}

/** Is true for a moment whenever `subject` is new, in which nobody can have read it. Give it to the aria-disabled of its buttons. */
export function useIsUnread(subject: string): boolean {
  const [read, setRead] = useState<string>();
  useEffect(() => {
    const timer = setTimeout(() => setRead(subject), readingTime);
    return () => clearTimeout(timer);
  }, [subject]);
  return read !== subject;
}
