// What only AI SDK 7 has.
import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { generateText, tool, toolSearch } from "ai";
import { steered } from "steerway/ai";
import { z } from "zod";
import { frameworks } from "./support/frameworks.js";
import { losingLeaseAt } from "./support/lease.js";
import { call, scripted } from "./support/model.js";
import { startServer, statuses } from "./support/server.js";

let server;
before(async () => {
  server = await startServer();
});
after(() => server.close());

const paying = (paid, more) => ({ pay: tool({ inputSchema: z.object({ cents: z.number().default(1) }), execute: ({ cents }) => paid.push(cents), ...more }) });

for (const [name, framework] of Object.entries(frameworks)) {
  describe(name, { concurrency: true }, () => {
    test("toolApproval allows, denies or asks a person, and wins over needsApproval", async () => {
      const [session, paid] = [server.session(), []];
      const tools = paying(paid, { needsApproval: true, contextSchema: z.object({ most: z.number().default(1000) }) });
      const pay = ({ cents }, { toolContext, runtimeContext }) => {
        if (cents > toolContext.most) return { type: "denied", reason: "Too much." };
        return cents > runtimeContext.free ? { type: "user-approval", reason: "Over the allowance." } : "approved";
      };
      const model = scripted([call("pay"), call("pay", { cents: 5000 }), call("pay", { cents: 500 })], ["Paid."]);
      const loop = (turn) => framework({ model, runtimeContext: { free: 100 }, toolsContext: { pay: {} }, ...steered(turn, { tools, toolApproval: { pay } }) });
      const { questions } = await session.run(loop, { message: "Pay." });
      assert.deepEqual([questions.map(({ input, text }) => [input, text]), paid], [[[{ cents: 500 }, "Over the allowance."]], [1]]);

      await session.answer(questions[0].id, { approve: true });
      assert.deepEqual([statuses(await session.run(loop)), paid], [["pay completed", "pay failed", "pay completed"], [1, 500]]);
      assert.match(model.saw(1).at(-2), /denied.*Too much/);
    });

    for (const status of ["user-approval", "denied"]) {
      test(`a toolApproval outside steered that says ${status} fails the turn, and runs nothing`, async () => {
        const [session, paid] = [server.session(), []];
        const tools = { ...paying(paid), tip: paying(paid).pay };
        const loop = (turn) => framework({ model: scripted([call("pay"), call("tip")]), toolApproval: { pay: status }, ...steered(turn, { tools }) });
        await assert.rejects(session.run(loop, { message: "Pay." }), /give toolApproval to steered/);
        assert.deepEqual([(await session.turn(1)).outcome, paid], ["failed", []]);
      });
    }

    test("a call whose input is changed after its approval does not run, but a schema may give it any value", async () => {
      const [session, paid] = [server.session(), []];
      let keys = 0;
      const inputSchema = z.object({ cents: z.number().transform(BigInt), key: z.number().default(() => ++keys) });
      const tools = paying(paid, { inputSchema, needsApproval: true });
      const model = scripted([call("pay", { cents: 1 }), call("pay", { cents: 2 }), call("pay", { cents: 3 })], ["Paid."]);
      let isApproved = false;
      const pay = (input) => {
        if (isApproved && input.cents === 1n) return { ...input, cents: 3n };
        if (isApproved && input.cents === 2n) input.cents = 2000n;
        return input.cents === 3n ? { ...input } : input;
      };
      const loop = (turn) => framework({ model, experimental_refineToolInput: { pay }, ...steered(turn, { tools }) });
      let run = await session.run(loop, { message: "Pay." });
      for (isApproved = true; run.questions.length > 0; run = await session.run(loop)) await session.answer(run.questions[0].id, { approve: true });
      assert.deepEqual([statuses(run), paid], [["pay failed", "pay failed", "pay completed"], [3n]]);
      assert.match(model.saw(1).at(-2), /changed this call's input/);
    });

    test("a provider's custom content comes back to it from the log", async () => {
      const providerMetadata = { acme: { id: "x" } };
      const model = scripted([{ type: "custom", kind: "acme.note", providerMetadata }, call("pay")], ["Paid."]);
      await server.session().run((turn) => framework({ model, ...steered(turn, { tools: paying([]) }) }), { message: "Pay." });
      assert.deepEqual(model.requests[1].prompt[1].content[0], { type: "custom", kind: "acme.note", providerOptions: providerMetadata });
    });
  });
}

test("a denial holds although its worker lost the turn before it could record it", async () => {
  const losing = losingLeaseAt("/finish");
  const paid = [];
  const model = scripted([call("pay")], ["I may not."]);
  const toolApproval = ({ toolCall }) => (toolCall.toolName === "pay" && toolCall.input.cents === 1 ? "denied" : undefined);
  const loop = (turn) => generateText({ model, ...steered(turn, { tools: paying(paid), toolApproval }) });
  const run = await server.session({ fetch: losing }).run(loop, { message: "Pay." });
  assert.deepEqual([losing.lost, run.outcome, statuses(run), paid], [true, "completed", ["pay failed"], []]);
});

test("a rule that changes its mind leaves the result of a call that has run", async () => {
  const [session, paid] = [server.session(), []];
  const toolApproval = { pay: ({ cents }) => (paid.includes(cents) ? "denied" : "user-approval") };
  const model = scripted([call("pay"), call("pay", { cents: 2 })], ["Paid."]);
  const loop = (turn) => generateText({ model, ...steered(turn, { tools: paying(paid), toolApproval }) });
  let run = await session.run(loop, { message: "Pay." });
  while (run.questions.length > 0) {
    await session.answer(run.questions[0].id, { approve: true });
    run = await session.run(loop);
  }
  assert.deepEqual([statuses(run), paid], [["pay completed", "pay completed"], [1, 2]]);
});

for (const [mistake, toolApproval, words] of [
  ["a misspelt tool", { pya: "user-approval" }, /"pya"/],
  ["a status that is none", { pay: () => true }, /gave true for "pay"/],
]) {
  test(`${mistake} in toolApproval fails the turn`, async () => {
    const paid = [];
    const loop = (turn) => generateText({ model: scripted([call("pay")]), ...steered(turn, { tools: paying(paid), toolApproval }) });
    await assert.rejects(server.session().run(loop, { message: "Pay." }), words);
    assert.deepEqual(paid, []);
  });
}

test("a toolSearch, which the framework would run by itself, fails the turn", async () => {
  const loop = (turn) => generateText({ model: scripted([call("find", { query: "pay" })]), ...steered(turn, { tools: { find: toolSearch() } }) });
  await assert.rejects(server.session().run(loop, { message: "Pay." }), /"find" is a toolSearch/);
});
