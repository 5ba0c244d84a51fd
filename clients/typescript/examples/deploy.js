// An AI SDK agent is steered away from a deployment, and waits for approval of another.
// Its model is scripted, so it needs a Steerway server but no key.
import { generateText, tool } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import { Client } from "steerway";
import { steered } from "steerway/ai";
import { z } from "zod";

const client = new Client({ url: process.env.STEERWAY_URL, token: process.env.STEERWAY_TOKEN });
const session = client.session(`deploy-${Date.now()}`);

// Put your own here, such as anthropic("claude-sonnet-5-6").
const model = new MockLanguageModelV3({
  async doGenerate({ prompt }) {
    const [last] = prompt.at(-1).content;
    const call = (toolName, input) => ({ type: "tool-call", toolCallId: toolName, toolName, input: JSON.stringify(input) });
    let content = [call("test", {}), call("deploy", { to: "production" })];
    if (last.text?.includes("staging")) content = [call("deploy", { to: "staging" })];
    if (last.type === "tool-result") content = [{ type: "text", text: last.output.value }];
    return { content, finishReason: { unified: "stop" }, usage: { inputTokens: {}, outputTokens: {} }, warnings: [] };
  },
});

const tools = {
  test: tool({
    description: "Run the tests.",
    inputSchema: z.object({}),
    async execute() {
      // Stands for a person who types this in the console while the tests run.
      await session.steer("Only to staging, please.");
      return "All passed.";
    },
  }),
  deploy: tool({
    description: "Ship the build.",
    inputSchema: z.object({ to: z.string() }),
    needsApproval: true,
    execute: ({ to }) => `Deployed to ${to}.`,
  }),
};

const agent = (turn) =>
  generateText({
    model,
    system: "You ship builds.",
    ...steered(turn, { tools, effects: { test: "read", deploy: "irreversible" } }),
  });

const { questions } = await session.run(agent, { message: "Test it, then deploy." });
for (const question of questions) {
  console.log(`Approving ${question.tool} ${JSON.stringify(question.input)}`);
  await session.answer(question.id, { approve: true });
}

// This could be another process, days later.
const run = await session.run(agent);
for (const call of run.calls) console.log(`${call.tool}: ${call.status}`);
console.log(run.text);
