"use client";

import { useEffect, useMemo, useRef, useState } from "react";
import type { Client } from "../client.js";
import { SteerwayError } from "../errors.js";
import type { Session } from "../session.js";
import { following, sleep } from "../signals.js";
import type { Answer, Question, Receipt, Report, SessionInfo } from "../types.js";
import { type Chat, type ChatMessage, useChatInStep } from "./chat.js";
import { applyUpdates, empty, type Item, type Live } from "./live.js";

export type { Chat } from "./chat.js";
export type { Item } from "./live.js";

export interface SessionOptions<UIMessage extends ChatMessage> {
  /** What `useChat` returns for the same session. Whenever it has no stream open, the hook gives it the log's messages and resumes the open reply. */
  chat?: Chat<UIMessage>;
  /** With how many of the latest events the view begins. Default: 2,000. */
  last?: number;
}

/** The actions reject with a `SteerwayError` if the server refuses them. */
export interface LiveSession {
  /** The conversation, oldest first, without what is pending or rewound. */
  items: Item[];
  /** The messages that the model has not read. `waits` says to a person what each waits for. */
  pending: (Receipt & { waits: string })[];
  /** Beside `useChat`: the ids of the person's messages in the chat that the server does not have, as after a failed request. */
  unsent: string[];
  /** The open approvals, questions and forms. */
  questions: Question[];
  /** Is undefined until the view has caught up, and while the session does not exist. */
  info?: SessionInfo;
  /** Whether a turn is open. */
  working: boolean;
  /** While it is false, the hook tries to connect and the rest may be out of date. */
  connected: boolean;
  /** Why the view or the chat's messages could not be had, such as an expired token. A new client starts again. */
  error?: Error;
  /** Sends text that the model reads at its next request. It starts a turn if none is open. */
  steer(text: string): Promise<Receipt>;
  /** Sends text that gets a turn of its own, after the open one. */
  queue(text: string): Promise<Receipt>;
  /** Withdraws a pending message. */
  cancel(id: string): Promise<Receipt>;
  /** Resolves a question. An approval overrides the steers that this render has, so show a question's `steers` beside it. */
  answer(question: string, answer: Answer): Promise<SessionInfo>;
  /** Stops the turn, and holds the pending messages until `session.resume()`. */
  stop(): Promise<Report>;
  /** Has every other action. */
  session: Session;
}

interface State extends Live {
  /** The session that the rest is about, so that no render shows one session's view as another's. */
  of: Session;
  connected: boolean;
  error?: Error;
}

/** How many milliseconds pass before a session that does not exist is looked for again. */
const absentPoll = 1000;

/** Follows a session, which need not exist yet. Keep `client` the same between renders: a new one connects again. */
export function useSession<UIMessage extends ChatMessage>(client: Client, id: string, { chat, last = 2000 }: SessionOptions<UIMessage> = {}): LiveSession {
  const session = useMemo(() => client.session(id), [client, id]);
  const [state, setState] = useState<State>();
  const poll = useRef<AbortController>(undefined);
  useEffect(() => {
    const unmounted = new AbortController();
    void follow(session, last, unmounted.signal, poll, setState);
    return () => unmounted.abort();
  }, [session, last]);
  // The page's first message makes the session, so the hook looks for it at once.
  const isStreaming = chat?.status === "streaming";
  useEffect(() => {
    if (isStreaming) poll.current?.abort();
  }, [isStreaming]);
  const sent = (sending: Promise<Receipt>) => sending.finally(() => poll.current?.abort());

  const { items, info, waits, connected, error }: Omit<State, "of"> = state?.of === session ? state : { ...empty, connected: false };
  const isStored = (id: string) => info?.inbox.some((message) => message.id === id) || items.some((item) => item.type === "message" && item.message.id === id);
  const inStep = useChatInStep(session, connected, info, chat, isStored);
  return {
    items,
    info,
    connected,
    session,
    error: error ?? inStep.error,
    unsent: inStep.unsent.filter((id) => !isStored(id) && chat?.messages.some((message) => message.id === id)),
    pending: useMemo(() => (info?.inbox ?? []).map((message) => ({ ...message, waits: waits[message.id] ?? "" })), [info, waits]),
    questions: info?.questions ?? noQuestions,
    working: info?.turn_open ?? false,
    steer: (text) => sent(session.steer(text)),
    queue: (text) => sent(session.followup(text)),
    cancel: (message) => session.cancel(message),
    answer: (question, answer) => session.answer(question, { seen: info?.seq, ...answer }),
    stop: () => session.interrupt(),
  };
}

const noQuestions: Question[] = [];

/** Aborting what is in `poll` ends the wait before the next try. */
async function follow(session: Session, last: number, signal: AbortSignal, poll: { current?: AbortController }, show: (state: State) => void): Promise<void> {
  let state: State = { ...empty, of: session, connected: false };
  const change = (changes: Partial<State>) => {
    state = { ...state, ...changes };
    if (!signal.aborted) show(state);
  };
  while (!signal.aborted) {
    const waiting = following(signal);
    poll.current = waiting;
    try {
      for await (const { updates } of session.view({ last, signal, onConnection: (connected) => change({ connected, error: undefined }) })) {
        change(applyUpdates(state, updates));
      }
    } catch (error) {
      const code = error instanceof SteerwayError ? error.code : undefined;
      if (code === "not_found") change({ ...empty, info: undefined, connected: true, error: undefined });
      else if (code === "unavailable" || code === "too_many_streams") change({ ...empty, info: undefined, connected: false, error: error as Error });
      else return change({ connected: false, error: error as Error });
      await sleep(absentPoll, waiting.signal);
    } finally {
      waiting.abort();
    }
  }
}
