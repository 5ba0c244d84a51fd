// The chat on useChat. The hook beside it adds what the AI SDK lacks: pending messages, a real stop, and history after a reload.
import { useChat } from "@ai-sdk/react";
import { DefaultChatTransport, getToolName, isToolUIPart, type UIMessage } from "ai";
import { useState } from "react";
import type { Client } from "steerway";
import { useSession } from "steerway/react";
import { Approval, Composer, Pending, useAttempt } from "./parts";

export function Chat({ client, id, url, token }: { client: Client; id: string; url: string; token: string }) {
  const chat = useChat({ id, transport: new DefaultChatTransport({ api: `${url}/ai-sdk`, headers: { Authorization: `Bearer ${token}` } }) });
  const live = useSession(client, id, { chat });
  const [attempt, refusal] = useAttempt();
  const [editing, setEditing] = useState<UIMessage>();

  async function send(text: string) {
    setEditing(undefined);
    // During a turn this is a steer. With a messageId it is an edit.
    void chat.sendMessage({ text, messageId: editing?.id });
  }

  async function decide(approval: string, approved: boolean) {
    await chat.addToolApprovalResponse({ id: approval, approved });
    await chat.sendMessage();
  }

  function show(part: UIMessage["parts"][number]) {
    if (part.type === "text") return <p>{part.text}</p>;
    if (part.type === "data-notice" || part.type === "data-message") return <small>{(part.data as { text: string }).text}</small>;
    if (!isToolUIPart(part)) return null;
    if (part.state === "approval-requested") return <Approval tool={getToolName(part)} input={part.input} decide={(approved) => decide(part.approval.id, approved)} />;
    // An error does not mean that nothing was done: a call that was cut off may have had its effect, and the server's words say so.
    return <small>{`${getToolName(part)}: ${part.errorText ?? callWords[part.state] ?? "running"}`}</small>;
  }

  function buttons(message: UIMessage) {
    if (live.unsent.includes(message.id)) {
      return (
        <>
          <small>Not sent</small>
          <button type="button" onClick={() => chat.sendMessage()}>Send again</button>
          <button type="button" onClick={() => chat.setMessages((all) => all.filter(({ id }) => id !== message.id))}>Discard</button>
        </>
      );
    }
    if (live.working) return null;
    if (message.role === "user") return <button type="button" onClick={() => setEditing(message)}>Edit</button>;
    return message === messages.at(-1) && <button type="button" onClick={() => chat.regenerate()}>Regenerate</button>;
  }

  const messages = chat.messages.filter((message) => !live.pending.some((pending) => pending.id === message.id));
  const error = refusal ?? chat.error ?? live.error;
  return (
    <>
      <section>
        <ol aria-label="Conversation">
          {messages.map((message) => (
            <li key={message.id} className={live.unsent.includes(message.id) ? "unsent" : message.role}>
              {message.parts.map((part, index) => (
                // biome-ignore lint/suspicious/noArrayIndexKey: parts have no ids, and keep their order
                <div key={index}>{show(part)}</div>
              ))}
              {buttons(message)}
            </li>
          ))}
          <Pending live={live} attempt={attempt} />
        </ol>
      </section>
      {error && <p role="alert">{error.message} {chat.error && <button type="button" onClick={chat.clearError}>Reload the chat</button>}</p>}
      <Composer key={editing?.id} live={live} attempt={attempt} send={send} draft={editing?.parts.find((part) => part.type === "text")?.text} leave={() => setEditing(undefined)} />
    </>
  );
}

const callWords: Record<string, string> = { "output-available": "done", "output-denied": "declined" };
