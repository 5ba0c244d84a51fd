import { useEffect, useRef, useState } from "react";
import { hasCode } from "../errors.js";
import type { Session } from "../session.js";
import type { SessionInfo } from "../types.js";

/** The part of the AI SDK's `UIMessage` that the hook needs. */
export interface ChatMessage {
  id: string;
  role: string;
}

/** The part of what the AI SDK's `useChat` returns that the hook needs. */
export interface Chat<UIMessage extends ChatMessage> {
  status: string;
  messages: UIMessage[];
  setMessages(update: (messages: UIMessage[]) => UIMessage[]): void;
  resumeStream(): Promise<void>;
}

/** So many of the page's latest messages that the conversation lacks are looked up, one request each. */
const maxLookups = 32;

/**
 * Gives a chat the log's messages whenever it has no stream open. A stream of the AI SDK carries one reply, so the chat would miss
 * whatever it has not asked for itself. `unsent` has the ids of the person's messages that the server lacked at the latest load.
 */
export function useChatInStep<UIMessage extends ChatMessage>(
  session: Session,
  connected: boolean,
  info: SessionInfo | undefined,
  chat: Chat<UIMessage> | undefined,
  isStored: (id: string) => boolean,
) {
  const [outcome, setOutcome] = useState<{ unsent: string[]; error?: Error }>({ unsent: [] });
  const latest = useRef(chat);
  /** The person's messages that the view has shown. If the server then lacks one, it was deleted, even if no load ever had it. */
  const seen = useRef(new Set<string>());
  useEffect(() => {
    latest.current = chat;
    const said = chat?.messages.filter(({ role }) => role === "user").slice(-maxLookups) ?? [];
    seen.current = new Set(said.map(({ id }) => id).filter((id) => seen.current.has(id) || isStored(id)));
  });
  /** The ids of the latest load. Such a message that a later load lacks was rewound or deleted. */
  const loaded = useRef(new Set<string>());
  // A chat with an error is left alone, so that the page can show the error and try again.
  const isReady = connected && chat?.status === "ready";
  useEffect(() => {
    const said = () => latest.current?.messages.filter(({ role }) => role === "user") ?? [];
    if (!isReady || (!info && said().length === 0)) return;
    const outdated = new AbortController();
    const load = async () => {
      const stored = await session.chatMessages<UIMessage>({ signal: outdated.signal });
      const ids = new Set(stored.map(({ id }) => id));
      const others = said().filter(({ id }) => !ids.has(id) && !loaded.current.has(id));
      const fates = new Map(await Promise.all(others.slice(-maxLookups).map(async ({ id }) => [id, await fateOf(session, id, seen.current.has(id))] as const)));
      if (outdated.signal.aborted) return;
      loaded.current = ids;
      latest.current?.setMessages((shown) => [...stored, ...shown.filter(({ id }) => fates.has(id) && fates.get(id) !== "gone")]);
      setOutcome({ unsent: [...fates.keys()].filter((id) => fates.get(id) === "unsent") });
      if (info?.turn_open && info.questions.length === 0) await latest.current?.resumeStream();
    };
    load().catch((error) => outdated.signal.aborted || setOutcome((old) => ({ ...old, error })));
    return () => outdated.abort();
  }, [session, info, isReady]);
  return outcome;
}

/**
 * Says what has become of a message that the page has and the conversation lacks. The chat's own error cannot tell:
 * if a steer is refused, the next word of the older reply clears that error.
 */
async function fateOf(session: Session, id: string, wasStored: boolean): Promise<"unsent" | "coming" | "gone"> {
  try {
    const { state, rewound } = await session.receipt(id);
    return !rewound && (state === "pending" || state === "delivered") ? "coming" : "gone";
  } catch (error) {
    if (hasCode(error, "not_found") || hasCode(error, "invalid")) return wasStored ? "gone" : "unsent";
    throw error;
  }
}
