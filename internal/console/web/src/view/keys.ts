/** Safari ends a composition before its last key goes down, and marks that key with code 229. */
export const composing = (event: KeyboardEvent) => event.isComposing || event.keyCode === 229;

const apple = /Mac|iPhone|iPad/.test(navigator.userAgent);

export const keyNames = apple ? { alt: "⌥", control: "⌘" } : { alt: "Alt", control: "Ctrl" };
