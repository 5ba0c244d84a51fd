import { signal } from "@preact/signals";
import { client, explain, isRefusal } from "./client";
import type { Grant, Question, Receipt, Scope } from "steerway";
import { keepFor } from "./kept";
import { token } from "./token";

const retryGap = 2000;

/** What the token allows. It only chooses what is drawn: the server decides. */
export const grant = signal<Grant | undefined>(undefined);
export const grantProblem = signal("");
// Nothing that one person left to be sent may go out under the next one's token.
token.subscribe(() => (grant.value = undefined));

export function may(scope: Scope): boolean {
  const held = grant.value?.scopes ?? [];
  return held.includes(scope) || (scope === "read" && held.includes("inspect")) || (scope === "stop" && held.includes("control"));
}

export const reaches = (session: string) => session.startsWith(grant.value?.prefix ?? "");
/** Only a message that a person sent to this very session can be changed here. */
export const mayEdit = ({ original, author, sender }: Receipt) => !original && !author && (may("control") || (may("send") && sender === grant.value?.name));
export const scopeFor = ({ kind }: Question): Scope => (kind === "question" || kind === "form" ? "answer" : "approve");
export const resolvesQuestions = () => may("answer") || may("approve");

/** Asks until the server answers. The returned function gives up, and forgets the grant. */
export function learnGrant(): () => void {
  let wanted = true;
  const ask = async () => {
    if (!wanted) return;
    try {
      const learnt = await client.peek().grant();
      if (!wanted) return;
      keepFor(JSON.stringify([learnt.name, learnt.prefix]));
      grant.value = learnt;
    } catch (error) {
      if (wanted) grantProblem.value = `Could not check the token: ${explain(error)}`;
      if (!isRefusal(error)) setTimeout(ask, retryGap);
    }
  };
  void ask();
  return () => {
    wanted = false;
    grant.value = undefined;
    grantProblem.value = "";
  };
}
