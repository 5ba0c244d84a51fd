import { specificationVersion } from "./frameworks.js";

let ids = 0;

export const call = (toolName, input = {}, more = {}) => ({
  type: "tool-call",
  toolCallId: `c${process.pid}-${++ids}`,
  toolName,
  input: typeof input === "string" ? input : JSON.stringify(input),
  ...more,
});

const usage = { inputTokens: { total: 10, cacheRead: 4 }, outputTokens: { total: 3 } };

/**
 * A model that gives these replies in order. A reply is a list of texts, parts, errors to throw, and
 * functions to await at that point.
 */
export function scripted(...replies) {
  const requests = [];
  async function* play(options, reply) {
    let unified = reply.some((item) => item.type === "tool-call") ? "tool-calls" : "stop";
    let raw;
    for (const item of reply) {
      if (item instanceof Error) throw item;
      if (typeof item === "function") await item(options);
      else if (item.finish) ({ finish: unified, raw } = item);
      else yield typeof item === "string" ? { type: "text", text: item } : item;
    }
    yield { type: "finish", finishReason: { unified, raw }, usage };
  }
  const begin = (options) => {
    requests.push(options);
    const reply = replies.shift();
    if (!reply) throw new Error("the script has no more replies");
    return play(options, reply);
  };
  async function* streamed(parts) {
    let open;
    for await (const part of parts) {
      if (open && open !== part.type) yield { type: `${open}-end`, id: "0" };
      const block = part.type === "text" || part.type === "reasoning" ? part.type : undefined;
      if (block && open !== block) yield { type: `${block}-start`, id: "0" };
      open = block;
      yield block ? { type: `${block}-delta`, id: "0", delta: part.text, providerMetadata: part.providerMetadata } : part;
    }
  }
  return {
    specificationVersion,
    provider: "test",
    modelId: "scripted",
    supportedUrls: {},
    requests,
    /** What request `n` held, one line for each part. */
    saw: (n) => requests.at(n).prompt.flatMap(linesOf),
    async doGenerate(options) {
      const content = [];
      for await (const part of begin(options)) content.push(part);
      const { finishReason } = content.pop();
      return { content, finishReason, usage, warnings: [] };
    },
    doStream: async (options) => ({ stream: ReadableStream.from(streamed(begin(options))) }),
  };
}

function linesOf({ role, content }) {
  if (role === "system") return `system: ${content}`;
  return content.map((part) => {
    if (part.type === "tool-call") return `call: ${part.toolName} ${JSON.stringify(part.input)}`;
    if (part.type === "tool-result") return `${part.toolName}: ${part.output.value}`;
    if (part.type === "file") return `${role}: ${part.mediaType} ${specificationVersion === "v4" ? part.data.data : part.data}`;
    // Steerway's notices are in brackets, and their words are the server's to test.
    return part.text.startsWith("[") ? "notice" : `${part.type === "text" ? role : part.type}: ${part.text}`;
  });
}
