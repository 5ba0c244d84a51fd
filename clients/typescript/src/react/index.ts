"use client";

import { useEffect, useMemo, useRef, useState } from "react";
import type { Client } from "../client.js";
import { SteerwayError } from "../errors.js";
import type { Session } from "../session.js";
import { sleep } from "../signals.js";
import type { Answer, Question, Receipt, Report, SessionInfo } from "../types.js";
import { applyUpdates, empty, type Item, type Live } from "./live.js";

export type { Item } from "./live.js";

/** The part of what the AI SDK's `useChat` returns that the hook needs. */
export interface Chat<UIMessage extends { id: string }> {
  status: string;
  messages: UIMessage[];
  setMessages(update: (messages: UIMessage[]) => UIMessage[]): void;
  resumeStream(): Promise<void>;
}

export interface SessionOptions<UIMessage extends { id: string }> {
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
export function useSession<UIMessage extends { id: string }>(client: Client, id: string, { chat, last = 2000 }: SessionOptions<UIMessage> = {}): LiveSession {
  const session = useMemo(() => client.session(id), [client, id]);
  const [state, setState] = useState<State>();
  useEffect(() => {
    const unmounted = new AbortController();
    void follow(session, last, unmounted.signal, setState);
    return () => unmounted.abort();
  }, [session, last]);

  const { items, info, waits, connected, error }: Omit<State, "of"> = state?.of === session ? state : { ...empty, connected: false };
  const chatError = useChatInStep(session, connected ? info : undefined, chat);
  return {
    items,
    info,
    connected,
    session,
    error: error ?? chatError,
    pending: useMemo(() => (info?.inbox ?? []).map((message) => ({ ...message, waits: waits[message.id] ?? "" })), [info, waits]),
    questions: info?.questions ?? noQuestions,
    working: info !== undefined && isWorking(info),
    steer: (text) => session.steer(text),
    queue: (text) => session.followup(text),
    cancel: (message) => session.cancel(message),
    answer: (question, answer) => session.answer(question, { seen: info?.seq, ...answer }),
    stop: () => session.interrupt(),
  };
}

const noQuestions: Question[] = [];

const isWorking = (info: SessionInfo) => info.turn > 0 && !info.outcome;

async function follow(session: Session, last: number, signal: AbortSignal, show: (state: State) => void): Promise<void> {
  let state: State = { ...empty, of: session, connected: false };
  const change = (changes: Partial<State>) => {
    state = { ...state, ...changes };
    if (!signal.aborted) show(state);
  };
  while (!signal.aborted) {
    try {
      for await (const { updates } of session.view({ last, signal, onConnection: (connected) => change({ connected, error: undefined }) })) {
        change(applyUpdates(state, updates));
      }
    } catch (error) {
      const code = error instanceof SteerwayError ? error.code : undefined;
      if (code === "not_found") change({ ...empty, info: undefined, connected: true, error: undefined });
      else if (code === "unavailable" || code === "too_many_streams") change({ ...empty, info: undefined, connected: false, error: error as Error });
      else return change({ connected: false, error: error as Error });
      await sleep(absentPoll, signal);
    }
  }
}

/** A stream of the AI SDK carries one reply, so the chat would miss whatever it has not asked for itself. */
function useChatInStep<UIMessage extends { id: string }>(session: Session, info: SessionInfo | undefined, chat: Chat<UIMessage> | undefined): Error | undefined {
  const [error, setError] = useState<Error>();
  const latest = useRef(chat);
  useEffect(() => {
    latest.current = chat;
  });
  // A chat with an error is left alone, since it may hold a message that was never stored.
  const isReady = chat?.status === "ready";
  useEffect(() => {
    if (!isReady || !info) return;
    const outdated = new AbortController();
    const load = async () => {
      const stored = await session.chatMessages<UIMessage>({ signal: outdated.signal });
      if (outdated.signal.aborted) return;
      const isPending = ({ id }: UIMessage) => info.inbox.some((message) => message.id === id) && !stored.some((message) => message.id === id);
      latest.current?.setMessages((shown) => [...stored, ...shown.filter(isPending)]);
      setError(undefined);
      if (isWorking(info) && info.questions.length === 0) await latest.current?.resumeStream();
    };
    load().catch((error) => outdated.signal.aborted || setError(error));
    return () => outdated.abort();
  }, [session, info, isReady]);
  return error;
}
