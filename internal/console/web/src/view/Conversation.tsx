import { type ComponentChild, Fragment } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { explain } from "../state/client";
import type { Desk } from "../state/desk";
import { may, scopeFor } from "../state/grant";
import type { Live, View } from "../state/live";
import { type Item, stepKey } from "../state/log";
import { ClosedQuestion, StandingApprovals } from "./Answered";
import { BackgroundEnded, RunningInBackground } from "./Background";
import { CallCard } from "./CallCard";
import { Ending } from "./Ending";
import { Redaction } from "./History";
import { Icon } from "./Icon";
import { Note, Rejected, Reply, UserMessage } from "./Messages";
import { Pending } from "./Pending";
import { OpenQuestions } from "./Questions";
import { Rewound } from "./Rewind";
import { SideQuestion } from "./SideQuestion";
import { PausedSubagents, useSubagents } from "./Subagent";
import { TurnResult } from "./TurnResult";
import { useFollow } from "./useFollow";
import { Welcome } from "./Welcome";

const pageItems = 150;
const mostItems = 600;

export function Conversation({ live, desk, isNew }: { live: Live; desk: Desk; isNew: boolean }) {
  const view = live.view.value;
  const { items, turn, replies } = view.log;
  const questions = view.session?.questions ?? [];
  useSubagents(live);
  // The seq of the first item on show, while the reader is away from the end.
  const [from, setFrom] = useState<number>();
  const start = from === undefined ? Math.max(0, items.length - pageItems) : items.filter((i) => i.seq < from).length;
  const shown = items.slice(start, start + mostItems);
  const later = items[start + mostItems];
  const scroller = useFollow(from === undefined, (atEnd) => {
    if (!atEnd) setFrom(shown[0]?.seq ?? 0);
    else if (!later) setFrom(undefined);
  });

  const sending = desk.outbox.messages.value.at(-1)?.id;
  useEffect(() => {
    if (sending) setFrom(undefined);
  }, [sending]);

  const anchor = useRef<{ element: Element; top: number } | undefined>(undefined);
  const keepPlace = (selector: string) => {
    const element = scroller.current?.querySelector(selector);
    if (element) anchor.current = { element, top: element.getBoundingClientRect().top };
  };
  useLayoutEffect(() => {
    const kept = anchor.current;
    if (kept?.element.isConnected) scroller.current?.scrollBy(0, kept.element.getBoundingClientRect().top - kept.top);
    anchor.current = undefined;
  });

  const loading = useRef(false);
  const loadEarlier = async () => {
    if (loading.current) return;
    loading.current = true;
    live.problem.value = "";
    const first = shown[0]?.seq ?? Infinity;
    try {
      if (start < pageItems && live.hasEarlier) await live.loadEarlier();
      keepPlace(".log > :nth-child(2)");
      const earlier = live.view.value.log.items.filter((i) => i.seq < first);
      setFrom(earlier.at(-pageItems)?.seq ?? 0);
    } catch (error) {
      live.problem.value = `Could not load earlier messages: ${explain(error)}`;
    }
    loading.current = false;
  };
  const loadLater = () => {
    keepPlace(".log > :last-child");
    setFrom(items[start + pageItems]?.seq);
  };

  const thinking = !later && view.turnOpen && turn?.step && !replies.has(stepKey(turn));
  const empty = (isNew || view.session) && items.length + view.inbox.length === 0 && !sending && !live.hasEarlier;
  return (
    <div class="conversation">
      <div class="scroller" ref={scroller}>
        <div class="column">
          {view.session?.parent && !may("inspect") && <p class="aside calm">A subagent’s replies are shown only with the scope inspect.</p>}
          {(start > 0 || (view.session && live.hasEarlier)) && (
            <button type="button" class="more" onClick={loadEarlier}>
              Load earlier
            </button>
          )}
          {/* biome-ignore lint/a11y/noNoninteractiveTabindex: A keyboard needs the focus here to scroll. */}
          <div class="log" role="log" aria-label="Conversation" tabIndex={0}>
            {shown.map((item) => draw(item, live, view))}
            {thinking ? <p class="thinking">Thinking…</p> : null}
          </div>
          {later && (
            <button type="button" class="more" onClick={loadLater}>
              Load later
            </button>
          )}
          {empty && may("send") && <Welcome live={live} desk={desk} />}
          <div class="open-matters">
            <RunningInBackground live={live} />
            <PausedSubagents live={live} />
            <StandingApprovals live={live} />
            <Pending live={live} desk={desk} />
            {/* The conversation grows upwards from its end, so nothing that arrives moves a question's buttons. */}
            <OpenQuestions live={live} />
          </div>
        </div>
      </div>
      {from !== undefined && (
        <button type="button" class="jump" onClick={() => setFrom(undefined)}>
          <Icon name="down" /> {questions.some((q) => may(scopeFor(q))) ? "The agent needs you" : "Jump to latest"}
        </button>
      )}
    </div>
  );
}

function draw(item: Item, live: Live, view: View): ComponentChild {
  const { log, session, turnOpen } = view;
  switch (item.kind) {
    case "message": {
      const message = log.messages.get(item.id);
      return message && (message.state === "rejected" ? <Rejected key={item.key} item={message} /> : <UserMessage key={item.key} live={live} item={message} />);
    }
    case "redaction":
      return <Redaction key={item.key} message={log.messages.get(item.id)} />;
    case "reply": {
      const reply = log.replies.get(item.id);
      const streaming = !reply && turnOpen && (!log.turn || stepKey(log.turn) === item.id);
      return <Reply key={item.key} live={live} step={item.id} reply={reply} streaming={streaming} />;
    }
    case "call": {
      const call = log.calls.get(item.id);
      return call && <CallCard key={item.key} live={live} item={call} session={session} />;
    }
    case "question":
      return <ClosedQuestion key={item.key} live={live} question={item.question} />;
    case "note": {
      const { background, detail, retry_at, topic } = item.note;
      if (background) return <BackgroundEnded key={item.key} report={background} gist={log.calls.get(background.id)?.gist} output={detail} />;
      const waiting = turnOpen ? retry_at === log.turn?.retry_at : item === log.compaction && session?.compacting;
      return <Note key={item.key} note={item.note} retryAt={waiting ? retry_at : undefined} origin={topic === "session.created" ? session?.fork_of : undefined} />;
    }
    case "ending":
      return (
        <Fragment key={item.key}>
          {item.turn && <TurnResult live={live} turn={item.turn} />}
          <Ending live={live} item={item} view={view} />
        </Fragment>
      );
    case "aside": {
      const aside = log.asides.get(item.id);
      return aside && <SideQuestion key={item.key} live={live} aside={aside} />;
    }
    case "rewind":
      return <Rewound key={item.key} log={log} rewind={item.rewind} drawRewound={() => item.items.slice(0, mostItems).map((rewound) => draw(rewound, live, view))} />;
  }
}
