// The AI SDK's structured output, as the turn's output.
import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { generateText, Output, streamText, ToolLoopAgent, tool } from "ai";
import { steered } from "steerway/ai";
import { z } from "zod";
import { losingLeaseAt } from "./support/lease.js";
import { call, scripted } from "./support/model.js";
import { startServer } from "./support/server.js";

let server;
before(async () => {
  server = await startServer();
});
after(() => server.close());

const target = Output.object({ schema: z.object({ to: z.string() }) });
const outputs = {
  generateText: async (settings) => (await generateText(settings)).output,
  async streamText(settings) {
    const result = streamText({ ...settings, onError() {} });
    await result.consumeStream();
    return result.output;
  },
  ToolLoopAgent: async (settings) => (await new ToolLoopAgent(settings).generate({ prompt: "" })).output,
};

for (const [name, outputOf] of Object.entries(outputs)) {
  const agent = (model, output = target) => (turn) => outputOf({ model, ...steered(turn, { output }) });

  describe(name, { concurrency: true }, () => {
    test("the turn's output is the parsed one", async () => {
      const run = await server.session().run(agent(scripted(['{"elements": [1, 2]}']), Output.array({ element: z.number() })), { message: "Count." });
      assert.deepEqual([run.outcome, run.output, run.result], ["completed", [1, 2], [1, 2]]);
    });

    for (const [how, reply, to] of [
      ["replaces", '{"to": "staging"}', "staging"],
      ["in plain words keeps", "Noted.", "production"],
      ["with no text keeps", "", "production"],
    ]) {
      test(`the reply to a late steer ${how} the output`, async () => {
        const session = server.session();
        const model = scripted(['{"to": "production"}', () => session.steer("Think again.")], [reply]);
        const run = await session.run(agent(model), { message: "Where?" });
        assert.deepEqual([run.turn, run.outcome, run.output, run.result, model.saw(1).at(-1)], [1, "completed", { to }, { to }, "user: Think again."]);
      });
    }

    test("the output outlasts a worker that is lost between the reply and the end, and the model is not asked again", async () => {
      const model = scripted(['{"to": "staging"}']);
      const run = await server.session({ fetch: losingLeaseAt("/end") }).run(agent(model), { message: "Where?" });
      assert.deepEqual([run.outcome, run.output, run.result, run.text], ["completed", { to: "staging" }, { to: "staging" }, '{"to": "staging"}']);
    });

    test("a reply with no text fails the turn that has no output", async () => {
      const session = server.session();
      await assert.rejects(session.run(agent(scripted([""])), { message: "Where?" }));
      const { outcome, reason } = await session.turn(1);
      assert.equal(outcome, "failed");
      assert.match(reason, /No object generated/);
    });

    test("a reply that has only reasoning is asked for again", async () => {
      const run = await server.session().run(agent(scripted([{ type: "reasoning", text: "Hm." }], ['{"to": "staging"}'])), { message: "Where?" });
      assert.deepEqual([run.outcome, run.output], ["completed", { to: "staging" }]);
    });

    test("a reply that does not fit fails the turn, even after one that did", async () => {
      const session = server.session();
      const model = scripted(['{"to": "production"}', () => session.steer("Staging.")], ['{"to": 5}'], ["Noted."]);
      for (const number of [1, 2]) {
        await assert.rejects(session.run(agent(model), { message: "Where?" }));
        const { outcome, reason } = await session.turn(number);
        assert.equal(outcome, "failed");
        assert.match(reason, /No object generated/);
      }
    });
  });
}

test("an output survives a late steer that leads to an approval", async () => {
  const session = server.session();
  const tools = { mail: tool({ inputSchema: z.object({}), needsApproval: true, execute: () => "sent" }) };
  const model = scripted(['{"to": "production"}', () => session.steer("Tell Ann.")], [call("mail")], ["I told her."]);
  const loop = (turn) => generateText({ model, ...steered(turn, { tools, output: target }) });
  const { questions } = await session.run(loop, { message: "Where?" });
  await session.answer(questions[0].id, { approve: true });
  const run = await session.run(loop);
  assert.deepEqual([run.outcome, run.output, run.result.output], ["completed", { to: "production" }, { to: "production" }]);
});

test("an output whose stream broke is joined with its continuation", async () => {
  const model = scripted(['{"to": "sta', new Error("terminated")], ['ging"}']);
  const loop = (turn) => streamText({ model, ...steered(turn, { output: target }) }).consumeStream();
  assert.deepEqual((await server.session().run(loop, { message: "Where?" })).output, { to: "staging" });
});

test("a shutdown while the reply is being recorded does not lose the output", async () => {
  const shutdown = new AbortController();
  const session = server.session({
    fetch(url, init) {
      if (url.endsWith("/reply")) shutdown.abort(new Error("shutting down"));
      return fetch(url, init);
    },
  });
  const loop = (turn) => generateText({ model: scripted(['{"to": "staging"}']), ...steered(turn, { output: target }) });
  await assert.rejects(session.run(loop, { message: "Where?", signal: shutdown.signal }), /shutting down/);
  const { outcome, output } = await session.turn(1);
  assert.deepEqual([outcome, output], ["completed", { to: "staging" }]);
});
