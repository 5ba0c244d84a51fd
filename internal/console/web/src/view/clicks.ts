/**
 * Keeps a double click to one button. The first click often takes its button away, and the next approval or
 * pending message then puts another under the pointer before anyone can have read it.
 */
export function guardDoubleClicks() {
  let first: Element | null = null;
  const guard = (event: MouseEvent) => {
    const button = event.target instanceof Element ? event.target.closest("button") : null;
    if (event.detail <= 1) first = button;
    if (!button || button === first) return;
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener("click", guard, { capture: true });
}
