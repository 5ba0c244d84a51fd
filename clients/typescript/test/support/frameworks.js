import { generateText, streamText, ToolLoopAgent } from "ai";

/** The version of the AI SDK that "ai" resolves to in this process. */
export const version = import.meta.resolve("ai").includes("/ai-6/") ? 6 : 7;
/** What that version's providers implement. */
export const specificationVersion = version === 6 ? "v3" : "v4";

/** Each way to run the AI SDK, as a function of its settings that resolves once the run is over. */
export const frameworks = {
  generateText,
  async streamText(settings) {
    const errors = [];
    const result = streamText({ ...settings, onError: ({ error }) => errors.push(error) });
    const parts = [];
    for await (const part of result.fullStream) parts.push(part);
    if (errors.length > 0) throw errors[0];
    return { parts, text: await result.text, steps: await result.steps, totalUsage: await result.totalUsage };
  },
  ToolLoopAgent: ({ system, ...settings }) => new ToolLoopAgent({ instructions: system, ...settings }).generate({ prompt: "" }),
};
