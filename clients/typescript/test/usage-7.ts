// Only compiled: the settings that are new in AI SDK 7 keep their types.
import { generateText, type LanguageModel, tool } from "ai";
import type { Turn } from "steerway";
import { steered } from "steerway/ai";
import { z } from "zod";

declare const model: LanguageModel;
declare const turn: Turn;
const tools = { pay: tool({ inputSchema: z.object({ cents: z.number() }), execute: ({ cents }) => cents }) };

await generateText({
  model,
  runtimeContext: { user: "ann" },
  ...steered(turn, { tools, toolApproval: { pay: ({ cents }) => (cents > 100 ? "user-approval" : "approved") } }),
});
steered(turn, { tools, toolApproval: ({ toolCall }) => (toolCall.toolName === "pay" ? "denied" : undefined) });
// @ts-expect-error: there is no such status
steered(turn, { tools, toolApproval: { pay: "ask" } });
