import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { tool } from "ai";
import { callOf, steered } from "steerway/ai";
import { z } from "zod";
import { frameworks } from "./support/frameworks.js";
import { aborted, hold } from "./support/hold.js";
import { call, scripted } from "./support/model.js";
import { eventOf, startServer, statuses } from "./support/server.js";

let server;
before(async () => {
  server = await startServer();
});
after(() => server.close());

/** A loop whose model calls `run` in its first step, if there is one, and otherwise repeats the last thing that it was told. */
const loopOf = (run) => async (turn) => {
  for await (const step of turn) {
    await step.request(({ history }) => (run && history.length === 1 ? { calls: [{ tool: "pay", input: {} }] } : { text: history.at(-1).text }));
    await step.run(run);
  }
};
const echo = loopOf();

test("a scheduled message waits until it is brought forward", async () => {
  const session = server.session();
  const at = new Date(Date.now() + 86_400_000);
  const { outcome, receipt } = await session.run(echo, { message: { text: "Check back.", deliver_at: at } });
  assert.deepEqual([outcome, receipt.waiting_on, new Date(receipt.deliver_at)], [null, "time", at]);
  await session.edit(receipt.id, { delay: 0 });
  await eventOf(session, { type: "turn.started" });
  assert.equal((await session.run(echo)).text, "Check back.");
});

test("a bad time is refused with its cause", async () => {
  const session = server.session();
  const pending = await session.send({ text: "Later.", delay: 3600 });
  for (const time of [{ deliver_at: new Date("soon") }, { deliver_at: "2030-01-31T09:00:00" }, { delay: -1 }, { delay: NaN }, { delay: Infinity }]) {
    const refusal = { name: "SteerwayError", message: new RegExp(Object.keys(time)[0]) };
    await assert.rejects(session.send({ text: "Never.", ...time }), refusal);
    await assert.rejects(session.edit(pending.id, time), refusal);
  }
  assert.deepEqual((await session.info()).inbox, [pending]);
});

test("run waits for its debounced message", async () => {
  const run = await server.session().run(echo, { message: { text: "Hi.", debounce: 1.2 } });
  assert.deepEqual([run.outcome, run.text], ["completed", "Hi."]);
});

test("a notify needs only its scope, and comes once as data", async () => {
  const session = server.session();
  await session.configure({ agent: "external" });
  const { token } = await server.client().createToken({ name: "bank", scopes: ["notify"] });
  const bank = server.client({ token }).session(session.id);
  assert.equal((await bank.notify("Paid.", { id: "evt-1" })).seq, (await bank.notify("Paid.", { id: "evt-1" })).seq);
  assert.match((await session.run(echo)).text, /^\[A notification came from "bank".*"Paid\."$/s);
});

test("a failed turn is retried once", async () => {
  const session = server.session();
  const broken = async (turn) => {
    for await (const step of turn) await step.request(() => assert.fail("broken"));
  };
  await assert.rejects(session.run(broken, { message: "Go." }), /broken/);
  assert.deepEqual([(await session.retry({ id: "again" })).turn, (await session.retry({ id: "again" })).turn], [2, 2]);
  assert.equal((await session.run(echo)).outcome, "completed");
  await assert.rejects(session.retry(), { code: "nothing_to_retry" });
});

for (const timeoutSeconds of [undefined, 3600, Infinity]) {
  test(`a deferred call gets its result once, with the timeout ${timeoutSeconds}`, async () => {
    const session = server.session();
    const run = await session.run(loopOf((call) => call.defer("Sent.", { timeoutSeconds })), { message: "Go." });
    assert.deepEqual([run.outcome, statuses(run)], ["completed", ["pay deferred"]]);
    const [{ key, note, expires }] = (await session.info()).deferred;
    assert.deepEqual([note, Boolean(expires)], ["Sent.", Boolean(timeoutSeconds)]);

    const result = { key, output: "No funds.", status: "failed" };
    assert.equal((await session.complete(result)).seq, (await session.complete(result)).seq);
    await assert.rejects(session.complete({ key, output: "Paid." }), { code: "already_answered" });
    await assert.rejects(session.complete({ key: "no-such-key" }), { code: "not_found" });
    assert.match((await session.run(echo)).text, /"No funds\."$/);
    assert.deepEqual(statuses(await session.turn(1)), ["pay failed"]);
  });
}

test("a deferred call times out, even if its deadline has passed", async () => {
  const session = server.session();
  await session.run(loopOf((call) => call.defer("Sent.", { timeoutSeconds: -1 })), { message: "Go." });
  assert.equal((await eventOf(session, { type: "call.resolved" })).status, "unknown");
});

test("a tool that throws after deferring has failed, unless it was stopped", async () => {
  const failed = await server.session().run(loopOf((call) => assert.fail(call.defer("Sent."))), { message: "Go." });
  assert.deepEqual(statuses(failed), ["pay failed"]);

  const session = server.session();
  const deferred = hold();
  const pay = (call) => {
    call.defer("Sent.");
    deferred.here();
    return aborted(call.signal);
  };
  const running = session.run(loopOf(pay), { message: "Go." });
  await deferred.reached;
  assert.deepEqual(statuses(await session.interrupt()), ["pay deferred"]);
  await running;
});

test("a question expires", async () => {
  const session = server.session();
  const loop = loopOf((call) => call.ask("Which?", undefined, { timeoutSeconds: 0.01 }));
  await session.run(loop, { message: "Go." });
  await eventOf(session, { type: "question.closed", resolution: "expired" });
  assert.deepEqual(statuses(await session.run(loop)), ["pay expired"]);
});

for (const [name, framework] of Object.entries(frameworks)) {
  test(`a tool under ${name} defers`, async () => {
    const session = server.session();
    const model = scripted([call("pay")], ["On its way."], ["It has arrived."]);
    const pay = tool({ inputSchema: z.object({}), execute: (_, options) => callOf(options).defer("Sent.") });
    const agent = (turn) => framework({ model, ...steered(turn, { tools: { pay } }) });
    const run = await session.run(agent, { message: "Pay." });
    assert.deepEqual([statuses(run), run.result.steps[0].toolResults[0].output], [["pay deferred"], "Sent."]);
    const { type, value } = model.requests[1].prompt.at(-1).content[0].output;
    assert.match(`${type} ${value}`, /^text .*has not ended.*Sent\./s);

    await session.complete({ key: (await session.info()).deferred[0].key, output: "Paid." });
    assert.equal((await session.run(agent)).text, "It has arrived.");
    assert.match(model.requests[2].prompt.at(-1).content[0].text, /"Paid\."$/);
  });

  test(`an approval under ${name} expires`, async () => {
    const session = server.session();
    const model = scripted([call("pay")], ["Nobody answered."]);
    const tools = { pay: tool({ inputSchema: z.object({}), needsApproval: true, execute: () => "paid" }) };
    const agent = (turn) => framework({ model, ...steered(turn, { tools, questionTimeoutSeconds: { pay: 0.01 } }) });
    await session.run(agent, { message: "Pay." });
    await eventOf(session, { type: "question.closed" });
    assert.deepEqual(statuses(await session.run(agent)), ["pay expired"]);
    assert.throws(() => steered({}, { tools, questionTimeoutSeconds: { pay: NaN } }), RangeError);
  });
}
