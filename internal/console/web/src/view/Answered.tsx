import type { Question, QuestionView } from "steerway";
import { formOf, rowsOfValues } from "../state/form";
import { may, scopeFor } from "../state/grant";
import type { Live } from "../state/live";
import { linkTo } from "../state/route";
import { CallInput, Exact } from "./CallInput";
import { Markdown } from "./Markdown";
import { Said } from "./Messages";
import { Rows } from "./SchemaForm";
import { count } from "./words";

/** Names the subagent that asks, by the start of its task. A token that may not see that gets the end of its id. */
export function Asker({ live, question: { session } }: { live: Live; question: Question }) {
  const view = live.view.value;
  if (!session || session === live.id) return null;
  const child = [live.id, session.slice(live.id.length + 1).split("~")[0]].join("~");
  const label = view.session?.delegations.find((d) => d.session === child)?.label || [...view.log.calls.values()].find((call) => call.subagent === child)?.label;
  return (
    <a class="clip" href={linkTo(session)}>
      Asked by {session === child ? "the subagent" : "a subagent of"} “<bdi>{label || child.split("~").at(-1)}</bdi>”
    </a>
  );
}

/** The trace of a question: how it was closed, by whom, and with what. */
export function ClosedQuestion({ live, question }: { live: Live; question: QuestionView }) {
  const { kind, tool, gist, text, schema, answer = {}, resolution, words, skipped } = question;
  const asker = <Asker live={live} question={question} />;
  if (kind === "approval") {
    return (
      <div class={skipped ? "aside trace" : "aside calm trace"}>
        <p>
          <b>{tool}</b> was <bdi>{words}</bdi>
        </p>
        {/* A subagent's call has no card here. */}
        {gist && question.session !== live.id && (
          <p class="gist">
            <Exact text={gist} />
          </p>
        )}
        {asker}
      </div>
    );
  }
  const isAnswered = resolution === "answered";
  return (
    <div class="aside calm trace">
      {text && <Markdown text={text} />}
      <p>
        The {kind} was <bdi>{isAnswered ? `answered${answer.sender ? ` by ${answer.sender}` : ""}` : resolution === "expired" ? "not answered in time" : words}</bdi>.
        {isAnswered && !may("inspect") && !may(scopeFor(question)) && " The answer is shown only with the scope answer."}
      </p>
      {answer.text && <Said text={answer.text} />}
      {answer.values !== undefined && <Rows rows={rowsOfValues(formOf(schema), answer.values)} />}
      {asker}
    </div>
  );
}

/** The approvals that were given with Always allow. */
export function StandingApprovals({ live }: { live: Live }) {
  const approvals = live.view.value.session?.approvals ?? [];
  if (approvals.length === 0) return null;
  return (
    <details class="standing">
      <summary>{count(approvals.length, "call")} always allowed</summary>
      <ul aria-label="Always allowed">
        {approvals.map(({ id, tool, input, sender, reason }) => (
          <li key={id} class="call">
            <div class="head">
              <p class="sealed">
                <b>{tool}</b> <bdi class="meta">{[sender && `by ${sender}`, reason].filter(Boolean).join(": ")}</bdi>
              </p>
              {may("control") && (
                <button type="button" class="quiet" onClick={() => live.act("clear the approval", (s) => s.clearApproval(id))}>
                  Ask me again
                </button>
              )}
            </div>
            <CallInput tool={tool} input={input} />
          </li>
        ))}
      </ul>
    </details>
  );
}
