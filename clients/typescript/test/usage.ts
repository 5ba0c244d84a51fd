// Only compiled: the package's types must fit the AI SDK's call sites, and keep their inference.
import { generateText, type LanguageModel, Output, streamText, ToolLoopAgent, tool } from "ai";
import { Client, type Turn } from "steerway";
import { callOf, steered } from "steerway/ai";
import { z } from "zod";

declare const model: LanguageModel;
const client = new Client({ token: "" });
const session = client.session("a");
const tools = {
  pay: tool({ inputSchema: z.object({ cents: z.number() }), execute: ({ cents }, options) => ({ cents, key: callOf(options).key }) }),
};

const agent = (turn: Turn) => generateText({ model, ...steered(turn, { tools, effects: { pay: "idempotent" } }) });
const { result } = await session.run(agent, { message: "Pay." });
result?.staticToolResults[0]?.output.cents satisfies number | undefined;

const output = Output.object({ schema: z.object({ paid: z.boolean() }) });
const typed = await session.run((turn) => generateText({ model, ...steered(turn, { tools, output }) }));
typed.result?.output.paid satisfies boolean | undefined;
// @ts-expect-error: the output has no such field
typed.result?.output.payed;

await client.serve((turn) => streamText({ model, ...steered(turn) }).consumeStream());
await client.serve((turn) => new ToolLoopAgent({ model, ...steered(turn, { tools }) }).generate({ prompt: "" }));
await client.serve(async (turn) => {
  // @ts-expect-error: there is no such tool
  steered(turn, { tools, effects: { pya: "read" } });
  for await (const step of turn) {
    await step.request(({ history }) => ({ text: history[0]?.text, calls: [{ id: "c1", tool: "pay", input: { cents: 1 }, effect: "read" }] }));
    await step.run((call) => call.input);
  }
});

for await (const event of session.events()) {
  if (event.type === "turn.ended") event.outcome satisfies string;
}
for await (const change of client.changes({ types: ["turn.ended"] })) {
  if (change.type !== "checkpoint") change.session satisfies string;
}
await client.sessions({ attention: true, q: "refund" });
await session.send({ text: "Later.", deliver_at: new Date() });
const later = tool({ inputSchema: z.object({}), execute: (_, options) => callOf(options).defer("Sent.", { timeoutSeconds: 60 }) });
await client.serve((turn) => generateText({ model, ...steered(turn, { tools: { later }, questionTimeoutSeconds: { later: 60 } }) }));
// @ts-expect-error: there is no such mode
await session.send({ text: "Hi.", mode: "stear" });
