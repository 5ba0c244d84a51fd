import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

/** The AI SDK's own chat, as useChat holds it, but with its state in plain fields. */
export function openChat(ai, { messages = [], ...options }) {
  const changes = new EventTarget();
  const changed = () => changes.dispatchEvent(new Event("change"));
  const state = {
    status: "ready",
    messages,
    snapshot: structuredClone,
    pushMessage: (message) => state.replaceMessage(state.messages.length, message),
    popMessage: () => state.messages.pop(),
    replaceMessage(index, message) {
      state.messages = state.messages.toSpliced(index, 1, structuredClone(message));
      changed();
    },
  };
  const chat = new (class extends ai.AbstractChat {})({ ...options, state, onFinish: changed });
  chat.lines = () => linesOf(chat.messages);
  /** Resolves once the chat shows this line and, if `ready`, has no stream open. */
  chat.shows = async (line, { ready } = {}) => {
    while (!chat.lines().includes(line) || (ready && chat.status !== "ready")) {
      if (chat.error) throw chat.error;
      await once(changes, "change");
    }
  };
  chat.part = (state) => chat.messages.flatMap((message) => message.parts).findLast((part) => part.state === state);
  return chat;
}

/** One line for each message. */
export function linesOf(messages) {
  const word = (part) => (part.toolCallId ? `${part.type.slice(5)}:${part.state}` : part.type === "text" ? part.text : `${part.type}(${part.text ?? part.data?.text ?? ""})`);
  return messages.map(({ role, parts }) => [`${role}:`, ...parts.filter((part) => part.type !== "step-start").map(word)].join(" "));
}

/**
 * One script for both kinds of loop. A reply is a list of texts, calls as `[tool, input]`, errors to throw, and
 * functions to await at that point.
 */
export async function startScript() {
  let calls = 0;
  const script = { replies: [], requests: [] };
  async function play(request, emit, signal) {
    script.requests.push(JSON.stringify(request));
    const reply = { text: "", calls: [] };
    for (const item of script.replies.shift()) {
      if (item instanceof Error) throw item;
      if (typeof item === "function") await Promise.race([item(), once(signal, "abort")]);
      else if (typeof item !== "string") reply.calls.push({ id: `c${++calls}`, tool: item[0], input: item[1] });
      signal.throwIfAborted();
      if (typeof item === "string") {
        reply.text += item;
        emit(item);
      }
    }
    return reply;
  }

  const host = createServer(async (request, response) => {
    if (request.method !== "POST" || !request.url.endsWith("/chat/completions")) return response.writeHead(404).end();
    const left = new AbortController();
    response.on("close", () => left.abort()).setHeader("Content-Type", "text/event-stream");
    const send = (delta, finish_reason) => response.write(`data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] })}\n\n`);
    try {
      const { calls } = await play((await json(request)).messages, (content) => send({ content }), left.signal);
      for (const [index, { id, tool, input }] of calls.entries()) {
        send({ tool_calls: [{ index, id, type: "function", function: { name: tool, arguments: JSON.stringify(input) } }] });
      }
      send({}, calls.length ? "tool_calls" : "stop");
      response.end("data: [DONE]\n\n");
    } catch (error) {
      if (!response.headersSent) response.writeHead(401, { "Content-Type": "application/json" });
      response.end(JSON.stringify({ error: { message: error.message } }));
    }
  });
  await once(host.listen(0, "127.0.0.1"), "listening");
  script.url = `http://127.0.0.1:${host.address().port}/v1`;
  script.close = () => host.close().closeAllConnections();

  const tools = {
    list_files: () => "none",
    run_command: ({ input }) => input.command,
    ask_human: ({ ask, input }) => ask(input.question).text,
    request_user_input: ({ ask, input }) => ask(input.title, input.schema).values,
  };
  script.loop = async (turn) => {
    for await (const step of turn) {
      await step.request(async ({ history, emit, signal }) => {
        const { text, calls } = await play(history, emit, signal);
        return { text, calls: calls.map((call) => (call.tool === "run_command" ? { ...call, approval: true } : { ...call, effect: "read" })) };
      });
      await step.run((call) => tools[call.tool](call));
    }
  };
  return script;
}
