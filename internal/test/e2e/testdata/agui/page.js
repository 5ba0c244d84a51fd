// A page made of the protocol's own client. It takes a test's orders on standard input, one
// line of JSON each, and reports what the client has made of each run.
import { createInterface } from "node:readline";
import { HttpAgent } from "@ag-ui/client";

const [threadId, token] = process.argv.slice(2);
const agent = new HttpAgent({ threadId, url: "", headers: { Authorization: `Bearer ${token}` } });
const report = (run, what, value) => process.stdout.write(`${run} ${what} ${JSON.stringify(value)}\n`);
// This is how the client says that it has dropped an event or a field.
console.warn = (...words) => report(0, "fault", words);

function describe({ role, content, toolCalls = [] }) {
  const text = Array.isArray(content) ? content.map((part) => part.text ?? part.type).join("+") : content;
  const calls = toolCalls.map(({ function: call }) => `${call.name}${call.arguments}`);
  return [`${role}:`, text?.trim(), ...calls].filter(Boolean).join(" ");
}

async function follow({ run, url, say, resume }) {
  agent.url = `${url}/ag-ui`;
  if (say) agent.addMessage({ id: crypto.randomUUID(), role: "user", content: say });
  const ended = { text: "" };
  try {
    const { result } = await agent.runAgent(
      { resume, forwardedProps: { unknown: true } },
      {
        onRunStartedEvent: () => void report(run, "started", true),
        onMessagesChanged: ({ messages }) => void report(run, "shows", messages.map(describe).at(-1) ?? ""),
        onTextMessageContentEvent({ event }) {
          if (event.messageId.startsWith("assistant:")) ended.text += event.delta;
        },
        onRunFinishedEvent({ outcome }) {
          ended.outcome = outcome;
        },
        onRunErrorEvent({ event }) {
          ended.outcome = `error ${event.code}`;
        },
      },
    );
    ended.result = result;
  } catch (error) {
    ended.outcome = `thrown ${error.message}`;
  }
  report(run, "ended", { ...ended, messages: agent.messages.map(describe), interrupts: agent.pendingInterrupts });
}

for await (const line of createInterface({ input: process.stdin })) {
  const order = JSON.parse(line);
  if (order.abort) agent.abortRun();
  else follow(order);
}
