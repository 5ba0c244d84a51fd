import { signal } from "@preact/signals";
import { explain, Refusal, request } from "../api/http";
import type { Grant, Origin, Question, Receipt, Scope } from "../api/types";

const retryGap = 2000;

/** What the token allows. It only chooses what is drawn: the server decides. */
export const grant = signal<Grant | undefined>(undefined);
export const grantProblem = signal("");

export function may(scope: Scope): boolean {
  const held = grant.value?.scopes ?? [];
  return held.includes(scope) || (scope === "read" && held.includes("inspect"));
}

export const reaches = (session: string) => session.startsWith(grant.value?.prefix ?? "");
/** Whether a person sent the message to this very session. Any other cannot be changed here. */
export const sentHere = ({ original, author }: Origin) => !original && !author;
export const mayEdit = (message: Receipt) => sentHere(message) && (may("control") || (may("send") && message.sender === grant.value?.name));
export const scopeFor = ({ kind }: Question): Scope => (kind === "question" || kind === "form" ? "answer" : "approve");
export const resolvesQuestions = () => may("answer") || may("approve");

/** Asks until the server answers. The returned function gives up, and forgets the grant. */
export function learnGrant(): () => void {
  let wanted = true;
  const ask = async () => {
    if (!wanted) return;
    try {
      const learnt = await request<Grant>("GET", "v1/tokens/self");
      if (wanted) grant.value = learnt;
    } catch (error) {
      if (wanted) grantProblem.value = `Could not check the token: ${explain(error)}`;
      if (!(error instanceof Refusal && error.status < 500)) setTimeout(ask, retryGap);
    }
  };
  void ask();
  return () => {
    wanted = false;
    grant.value = undefined;
    grantProblem.value = "";
  };
}
