import type { wrapLanguageModel } from "ai";

// Derived from `ai`, which does not export the provider's types, so that it stays the only peer.
export type Model = ReturnType<typeof wrapLanguageModel>;
export type CallOptions = Parameters<Model["doGenerate"]>[0];
export type PromptMessage = CallOptions["prompt"][number];
export type AssistantPart = Extract<PromptMessage, { role: "assistant" }>["content"][number];
export type Generated = Awaited<ReturnType<Model["doGenerate"]>>;
export type Content = Generated["content"][number];
export type ModelCall = Extract<Content, { type: "tool-call" }>;
export type Streamed = Awaited<ReturnType<Model["doStream"]>>;
export type StreamPart = Streamed["stream"] extends ReadableStream<infer Part> ? Part : never;

/** Whether it is a call of a tool that runs here, and not at the provider. */
export function isOwnCall(part: Content | StreamPart): part is ModelCall & { providerExecuted?: false } {
  return part.type === "tool-call" && !part.providerExecuted;
}
