import { useRef, useState } from "preact/hooks";
import { explain } from "../state/client";
import type { Answer, Question, QuestionView, WaitingSteer } from "steerway";
import { may, scopeFor } from "../state/grant";
import type { Live } from "../state/live";
import { linkTo } from "../state/route";
import { CallInput, Exact } from "./CallInput";
import { focusComposer } from "./focus";
import { composing } from "./keys";
import { ModeLabel, Said, Source } from "./Messages";
import { FormFields, type Problems, readForm, type Schema } from "./SchemaForm";

const labels: Record<string, string> = { approval: "Approval", question: "Question", form: "Form" };

export function OpenQuestions({ live }: { live: Live }) {
  const { session } = live.view.value;
  return (
    <div class="questions" aria-live="polite">
      {session?.questions.map((question) => {
        const Card = may(scopeFor(question)) ? QuestionCard : WithheldQuestion;
        return <Card key={question.id} live={live} question={question} seen={session.seq} />;
      })}
    </div>
  );
}

/** A question that the token may not resolve. Only with the scope inspect does it say what it asks. */
export function WithheldQuestion({ live, question }: { live: Live; question: Question }) {
  const approval = question.kind === "approval";
  return (
    <section class="card question withheld" aria-label={labels[question.kind] ?? "Question"}>
      <h2>
        {approval ? `Waiting for someone to allow ${question.tool}` : "Waiting for someone to answer the agent"}
        {question.session !== live.id && <a href={linkTo(question.session)}>asked by a subagent</a>}
      </h2>
      {question.text && <p class="words">{approval ? <Exact text={question.text} /> : question.text}</p>}
      {approval && <CallInput tool={question.tool} input={question.input} />}
      <p class="meta">That takes a token with the scope {scopeFor(question)}.</p>
    </section>
  );
}

export function ClosedQuestion({ question: { tool, words, skipped } }: { question: QuestionView }) {
  return (
    <p class={skipped ? "aside" : "aside calm"}>
      <b>{tool}</b> was <bdi>{words}</bdi>
    </p>
  );
}

function WaitingSteers({ steers }: { steers: WaitingSteer[] }) {
  return (
    <>
      <p class="warning">The agent has not read what follows. An approval runs the call in spite of it.</p>
      <ul class="pending" aria-label="Waiting steers">
        {steers.map((steer) => (
          <li key={`${steer.session}/${steer.id}`} class="bubble unread" data-mode="steer">
            <p class="meta">
              <ModeLabel mode="steer" /> <Source message={steer} />
              {steer.seq === 0 && <a href={linkTo(steer.session)}>sent to a subagent: approve there, or the call may be skipped</a>}
            </p>
            <Said text={steer.text} />
          </li>
        ))}
      </ul>
    </>
  );
}

/** `seen` is the seq of the state that listed the question and its steers, so an approval overrides only what was drawn. */
export function QuestionCard({ live, question, seen }: { live: Live; question: Question; seen: number }) {
  const [problem, setProblem] = useState("");
  const [problems, setProblems] = useState<Problems>({});
  const [text, setText] = useState("");
  const card = useRef<HTMLElement>(null);
  const { id, kind } = question;
  const schema = (question.schema ?? {}) as Schema;
  // With no answer, the question is dismissed.
  const resolve = async (answer?: Answer) => {
    setProblem("");
    try {
      await (answer ? live.remote.answer(id, answer) : live.remote.dismiss(id));
      if (document.activeElement === document.body || card.current?.contains(document.activeElement)) focusComposer();
    } catch (error) {
      setProblem(`Not accepted: ${explain(error)}`);
    }
  };
  const decide = (approve: boolean, always?: boolean) => resolve({ approve, reason: text, seen, always });
  const submit = (event: Event & { currentTarget: HTMLFormElement }) => {
    event.preventDefault();
    const form = event.currentTarget;
    // Enter in the reason's box submits, and denies: only a button approves.
    if (kind === "approval" && text.trim()) void decide(false);
    if (kind === "question") void resolve({ text });
    if (kind !== "form") return;
    const found = readForm(schema, form);
    const [first] = Object.keys(found.problems);
    setProblem("");
    setProblems(found.problems);
    if (first) (form.elements.namedItem(first) as HTMLElement).focus();
    else void resolve({ values: found.values });
  };
  const press = (event: KeyboardEvent & { currentTarget: HTMLTextAreaElement }) => {
    if (event.key !== "Enter" || event.shiftKey || composing(event)) return;
    event.preventDefault();
    event.currentTarget.form?.requestSubmit();
  };
  return (
    <section ref={card} class="card question" aria-label={labels[kind] ?? "Question"}>
      <form onSubmit={submit} noValidate>
        <h2>
          {kind === "approval" ? `Allow ${question.tool}?` : "The agent needs your answer"}
          {question.session !== live.id && <a href={linkTo(question.session)}>asked by a subagent</a>}
        </h2>
        {question.text && <p class="words">{kind === "approval" ? <Exact text={question.text} /> : question.text}</p>}
        {kind === "approval" && <CallInput tool={question.tool} input={question.input} />}
        {question.steers?.length ? <WaitingSteers steers={question.steers} /> : null}
        {kind === "form" && <FormFields schema={schema} problems={problems} />}
        {kind === "question" && (
          <textarea aria-label="Answer" placeholder="Your answer" value={text} onInput={(e) => setText(e.currentTarget.value)} onKeyDown={press} />
        )}
        {problem && (
          <p class="alert" role="alert">
            {problem}
          </p>
        )}
        {kind === "approval" ? (
          <div class="actions">
            <button type="button" class="primary" onClick={() => decide(true)}>
              Approve
            </button>
            {question.offers_always && (
              <button type="button" onClick={() => decide(true, true)}>
                Always allow
              </button>
            )}
            <button type="button" onClick={() => decide(false)}>
              Deny
            </button>
            <input aria-label="Reason" placeholder="Reason, which the agent reads" value={text} onInput={(e) => setText(e.currentTarget.value)} />
          </div>
        ) : (
          <div class="actions">
            <button type="submit" class="primary">
              {kind === "form" ? "Submit" : "Send answer"}
            </button>
            <button type="button" onClick={() => resolve()}>
              Dismiss
            </button>
          </div>
        )}
        {question.offers_always && <p class="meta">Always allow also approves this exact input later in this session, and trusts whatever it comes to run.</p>}
      </form>
    </section>
  );
}
