/** Gives the focus to the composer, as when the control that had it is about to go. */
export const focusComposer = () => document.getElementById("message")?.focus();
