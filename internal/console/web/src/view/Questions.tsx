import type { ComponentChildren } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Answer, Question, WaitingSteer } from "steerway";
import { explain, isRefusal } from "../state/client";
import { type DraftAnswer, deskOf } from "../state/desk";
import { formOf, type Problems, readForm } from "../state/form";
import { may, scopeFor } from "../state/grant";
import type { Live } from "../state/live";
import { linkTo } from "../state/route";
import { Asker } from "./Answered";
import { CallInput, Exact } from "./CallInput";
import { useIsUnread } from "./clicks";
import { focusComposer } from "./focus";
import { isTouchScreen, sends } from "./keys";
import { Markdown } from "./Markdown";
import { ModeLabel, Said, Source } from "./Messages";
import { FormFields } from "./SchemaForm";
import { timeName, useTimeLeft } from "./time";
import { fingerprint } from "./Unsent";
import { count } from "./words";

const labels: Record<string, string> = { approval: "Approval", question: "Question", form: "Form" };

interface Props {
  live: Live;
  question: Question;
  /** The button that shows the next of several open questions. */
  pager: ComponentChildren;
}

/** Shows one open question until it is closed or the person asks for the next. A new one thus takes no button's place. */
export function OpenQuestions({ live }: { live: Live }) {
  const { session } = live.view.value;
  const questions = session?.questions ?? [];
  const onShow = useRef<string>(undefined);
  const [, redraw] = useState({});
  const question = questions.find(({ id }) => id === onShow.current) ?? questions.find((q) => may(scopeFor(q))) ?? questions.at(0);
  onShow.current = question?.id;
  if (!session || !question) return <div class="questions" aria-live="polite" />;

  const next = () => {
    onShow.current = questions[(questions.indexOf(question) + 1) % questions.length].id;
    redraw({});
  };
  const pager = questions.length > 1 && (
    <button type="button" class="quiet pager" title="Show the next open question" onClick={next}>
      {questions.length - 1} more waiting
    </button>
  );
  const Card = may(scopeFor(question)) ? QuestionCard : WithheldQuestion;
  return (
    <div class="questions" aria-live="polite">
      <Card key={question.id} live={live} question={question} pager={pager} seen={session.seq} />
    </div>
  );
}

/** A question that the token may not resolve. Only with the scope inspect does it say what it asks. */
function WithheldQuestion(props: Props) {
  const { question } = props;
  return (
    <section class="card question withheld" aria-label={labels[question.kind] ?? "Question"}>
      <Heading {...props} title={question.kind === "approval" ? `Waiting for someone to allow ${question.tool}` : "Waiting for someone to answer the agent"} />
      <Subject question={question} />
      <p class="meta">That takes a token with the scope {scopeFor(question)}.</p>
    </section>
  );
}

function Heading({ live, question, pager, title }: Props & { title: string }) {
  return (
    <header>
      <h2>{title}</h2>
      {pager}
      {(question.session !== live.id || question.expires) && (
        <p class="meta">
          <Asker live={live} question={question} /> {question.expires && <Deadline expires={question.expires} />}
        </p>
      )}
    </header>
  );
}

function Deadline({ expires }: { expires: string }) {
  return (
    <time role="timer" dateTime={expires} title={`${timeName(expires)}. Without an answer by then, the call does not go on.`}>
      Expires in {useTimeLeft(expires)}
    </time>
  );
}

/** What is asked. A long one scrolls inside the card, so that it opens at its start, and says that there is more. */
function Subject({ question: { kind, text, tool, input }, children }: { question: Question; children?: ComponentChildren }) {
  const box = useRef<HTMLDivElement>(null);
  const [isLong, setLong] = useState(false);
  useLayoutEffect(() => {
    const element = box.current;
    if (!element?.firstElementChild) return;
    const sizes = new ResizeObserver(() => setLong(element.scrollHeight > element.clientHeight + 1));
    sizes.observe(element);
    sizes.observe(element.firstElementChild);
    return () => sizes.disconnect();
  }, []);
  return (
    <>
      <div class="subject" ref={box} tabIndex={isLong ? 0 : undefined}>
        <div>
          {text && kind === "approval" && (
            <p class="words">
              <Exact text={text} />
            </p>
          )}
          {text && kind !== "approval" && <Markdown text={text} />}
          {kind === "approval" && <CallInput tool={tool} input={input} />}
          {children}
        </div>
      </div>
      {isLong && <p class="warning">This is longer than its box. Scroll to read all of it.</p>}
    </>
  );
}

function WaitingSteers({ steers }: { steers: WaitingSteer[] }) {
  return (
    <>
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
      <p class="warning">The agent has not read the {steers.length === 1 ? "steer" : count(steers.length, "steer")} above. An approval runs the call in spite of that.</p>
    </>
  );
}

/** `seen` is the seq of the state that listed the question and its steers, so an approval overrides only what was drawn. */
function QuestionCard(props: Props & { seen: number }) {
  const { live, question, seen } = props;
  const { id, kind, schema, steers = [] } = question;
  const { answers } = deskOf(live.id);
  const current = (): DraftAnswer => answers.get(id) ?? { question: { kind, schema }, text: "", entries: {} };
  const update = (change: Partial<DraftAnswer>) => answers.set(id, { ...current(), ...change });
  const { text, entries } = current();
  const form = useMemo(() => formOf(schema), [schema]);
  const [problem, setProblem] = useState("");
  const [problems, setProblems] = useState<Problems>({});
  const card = useRef<HTMLElement>(null);
  const button = { "aria-disabled": useIsUnread(JSON.stringify(steers)) };

  // With no answer, the question is dismissed.
  const resolve = async (answer?: Answer) => {
    setProblem("");
    update({ sent: fingerprint(answer) });
    try {
      await (answer ? live.remote.answer(id, answer) : live.remote.dismiss(id));
      if (answers.get(id)) update({ accepted: true });
      if (!isTouchScreen() && (document.activeElement === document.body || card.current?.contains(document.activeElement))) focusComposer();
    } catch (error) {
      setProblem(isRefusal(error) ? `Not accepted: ${explain(error)}` : "No reply came, so this may or may not have arrived. It is safe to press the same button again.");
    }
  };
  const decide = (approve: boolean, always?: boolean) => resolve({ approve, reason: text, seen, always });
  const submit = () => {
    if (kind === "question") return text.trim() ? void resolve({ text }) : setProblem("Type an answer, or dismiss the question.");
    const found = readForm(form, entries);
    const [first] = Object.keys(found.problems);
    setProblem("");
    setProblems(found.problems);
    if (first) card.current?.querySelector<HTMLElement>(`[name="${first}"]`)?.focus();
    else void resolve({ values: found.values });
  };
  const enter = (path: string, entered: string[]) => {
    update({ entries: { ...current().entries, [path]: entered } });
    setProblems({ ...problems, [path]: "" });
  };
  const typed = { value: text, onInput: (e: { currentTarget: { value: string } }) => update({ text: e.currentTarget.value }) };
  const onSend = (action: () => void) => (event: KeyboardEvent) => {
    if (!sends(event)) return;
    event.preventDefault();
    action();
  };

  // The buttons come last, so whatever the card gains pushes only what is above them.
  return (
    <section ref={card} class="card question" aria-label={labels[kind] ?? "Question"}>
      <Heading {...props} title={kind === "approval" ? `Allow ${question.tool}?` : "The agent needs your answer"} />
      {steers.length > 0 && <WaitingSteers steers={steers} />}
      <Subject question={question}>{kind === "form" && <FormFields field={form} entries={entries} problems={problems} enter={enter} />}</Subject>
      {kind === "question" && <textarea aria-label="Answer" placeholder="Your answer" {...typed} onKeyDown={onSend(submit)} />}
      {problem && (
        <p class="alert" role="alert">
          {problem}
        </p>
      )}
      {kind === "approval" ? (
        <div class="actions">
          <button type="button" class="primary" {...button} onClick={() => decide(true)}>
            Approve
          </button>
          <button type="button" {...button} onClick={() => decide(false)}>
            Deny
          </button>
          {/* Enter after a reason denies: only a button approves. */}
          <input aria-label="Reason" placeholder="Reason, which the agent reads" {...typed} onKeyDown={onSend(() => text.trim() && decide(false))} />
          {question.offers_always && (
            <button type="button" {...button} onClick={() => decide(true, true)}>
              Always allow
            </button>
          )}
        </div>
      ) : (
        <div class="actions">
          <button type="button" class="primary" {...button} onClick={submit}>
            {kind === "form" ? "Submit" : "Send answer"}
          </button>
          <button type="button" {...button} onClick={() => resolve()}>
            Dismiss
          </button>
        </div>
      )}
      {question.offers_always && <p class="meta">Always allow also approves this exact input later in this session, and trusts whatever it comes to run.</p>}
    </section>
  );
}
