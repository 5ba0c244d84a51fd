/** Safari ends a composition before its last key goes down, and marks that key with code 229. */
export const composing = (event: KeyboardEvent) => event.isComposing || event.keyCode === 229;

export const isTouchScreen = () => matchMedia("(pointer: coarse)").matches;

/** Whether a key sends what is in a text box. A touch screen's keyboard has no Shift+Enter, so there Enter starts a new line. */
export function sends(event: KeyboardEvent): boolean {
  if (event.key !== "Enter" || composing(event)) return false;
  return event.altKey || (!event.shiftKey && (event.ctrlKey || event.metaKey || !isTouchScreen()));
}

const doublePress = 1000;
let lastEscape: KeyboardEvent | undefined;
addEventListener("keydown", (event) => (lastEscape = event.key === "Escape" ? event : undefined));

/** Whether this Esc closely follows one that closed something else, such as a dialog, and so brought the focus here. */
export const isSecondEscape = (event: KeyboardEvent) => lastEscape !== undefined && lastEscape.target !== event.target && event.timeStamp - lastEscape.timeStamp < doublePress;

const apple = /Mac|iPhone|iPad/.test(navigator.userAgent);

export const keyNames = apple ? { alt: "⌥", control: "⌘" } : { alt: "Alt", control: "Ctrl" };
