import { signal } from "@preact/signals";
import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { failure } from "../state/client";
import { route } from "../state/route";
import { Icon } from "./Icon";

const shown = signal<VNode | undefined>(undefined);

/** Shows a Dialog. It outlives the button that opened it, which the conversation may take away at any time. */
export function openDialog(dialog: VNode) {
  shown.value = dialog;
}

export function closeDialog() {
  document.querySelector("dialog")?.close();
}

/** The place of the open dialog. A change of session or of token ends that. */
export function Dialogs() {
  useLayoutEffect(() => () => (shown.value = undefined), [route.value.session]);
  return shown.value;
}

export function Dialog({ title, wide, children }: { title: string; wide?: boolean; children: ComponentChildren }) {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} class={wide ? "wide" : undefined} aria-label={title} onClose={() => (shown.value = undefined)}>
      <div class="heading">
        <h2 class="clip">{title}</h2>
        <button type="button" class="quiet" aria-label="Close" onClick={closeDialog}>
          <Icon name="close" />
        </button>
      </div>
      {children}
    </dialog>
  );
}

/** Makes a dialog's request. The dialog closes if that succeeds, and otherwise has a problem to show. */
export function useRequest() {
  const [busy, setBusy] = useState(false);
  const [problem, setProblem] = useState("");
  const run = async (what: string, request: () => Promise<unknown>) => {
    const dialog = document.querySelector("dialog");
    setBusy(true);
    setProblem("");
    try {
      await request();
      dialog?.close();
    } catch (error) {
      setProblem(failure(what, error));
    }
    setBusy(false);
  };
  return { busy, problem, run };
}

export function Problem({ text }: { text?: string }) {
  return text ? (
    <p class="alert" role="alert">
      {text}
    </p>
  ) : null;
}
