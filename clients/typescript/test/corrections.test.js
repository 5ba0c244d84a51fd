// A correction counts: cut replies, approvals, the turn's answer, and calls that would begin late.
import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { generateText, tool } from "ai";
import { callOf, steered } from "steerway/ai";
import { z } from "zod";
import { frameworks } from "./support/frameworks.js";
import { hold } from "./support/hold.js";
import { call, scripted } from "./support/model.js";
import { eventOf, startServer, statuses } from "./support/server.js";

let server;
before(async () => {
  server = await startServer();
});
after(() => server.close());

const never = () => new Promise(() => {});
const noting = (ran, name, more) => tool({ inputSchema: z.object({}), execute: () => `${name} ${ran.push(name)}`, ...more });
const begin = (id, toolName, delta) => [{ type: "tool-input-start", id, toolName }, { type: "tool-input-delta", id, delta }];
const payOnce = (pay, more) => async (turn) => {
  for await (const step of turn) {
    await step.request(() => (step.number === 1 ? { calls: [{ tool: "pay", ...more }] } : { text: "Done." }));
    await step.run(pay);
  }
};

test("streamText shows its calls, and a steer cuts them but for the whole read ahead", async () => {
  const session = server.session();
  await session.configure({ agent: "external" });
  const ran = [];
  const look = call("look");
  const model = scripted(["On it.", ...begin(look.toolCallId, "look", "{}"), look, call("edit"), ...begin("b", "move", '{"pa'), never], ["Stopped."]);
  const options = { tools: { look: noting(ran, "look"), edit: noting(ran, "edit"), move: noting(ran, "move") }, effects: { look: "read", edit: "write" } };
  const running = session.run((turn) => frameworks.streamText({ model, ...steered(turn, options) }), { message: "Edit." });
  await eventOf(session, { type: "call.delta", index: 2, tool: "move", input: '{"pa' });
  await session.steer("Stop.");

  const run = await running;
  const reply = await eventOf(session, { type: "step.replied" });
  assert.deepEqual([reply.cut, reply.begun, ran, run.text], ["steer", ["edit", "move"], ["look"], "Stopped."]);
  assert.deepEqual(model.saw(1).filter((line) => line !== "notice"), ["user: Edit.", "assistant: On it.", "call: look {}", "look: look 1", "user: Stop."]);
  assert.match(JSON.stringify(model.requests[1].prompt.slice(3)), /move/);
  assert.equal(model.requests[0].abortSignal.aborted, true);
});

test("a call that a cut keeps still needs its approval", async () => {
  const session = server.session();
  await session.configure({ agent: "external" });
  const ran = [];
  const model = scripted([call("look"), call("edit"), never]);
  const options = { tools: { look: noting(ran, "look", { needsApproval: true }), edit: noting(ran, "edit") }, effects: { look: "read" } };
  const running = session.run((turn) => frameworks.streamText({ model, ...steered(turn, options) }), { message: "Edit." });
  await eventOf(session, { type: "call.delta", index: 1 });
  await session.steer("Stop.");
  assert.deepEqual([(await running).questions.map((question) => question.tool), ran], [["look"], []]);
});

test("a reconnect doubles none of a call's input, nor its name", async () => {
  const [named, middle, end] = [hold(), hold(), hold()];
  const session = server.session();
  await session.configure({ agent: "external" });
  const model = async ({ emitInput }) => {
    for (const [text, point] of [["", named], ['{"to":"Zoë', middle], ['"}', end]]) {
      emitInput({ index: 0, tool: "greet", effect: "read", text });
      await point.here();
    }
    return { text: "Never mind." };
  };
  const loop = async (turn) => {
    for await (const step of turn) await step.request(model);
  };
  const running = session.run(loop, { message: "Greet." });
  const waiting = [undefined, named, middle];
  let connection;
  const breakable = async (url, init) => {
    connection = new AbortController();
    init.signal.addEventListener("abort", connection.abort.bind(connection));
    const response = await fetch(url, { ...init, signal: connection.signal });
    waiting.shift()?.release();
    return response;
  };
  const pieces = [];
  for await (const event of server.client({ fetch: breakable }).session(session.id).events()) {
    if (event.type !== "call.delta") continue;
    if (pieces.push([event.tool, event.offset, event.input]) === 3) break;
    connection.abort();
  }
  end.release();
  await running;
  assert.deepEqual(pieces, [["greet", 0, ""], ["greet", 0, '{"to":"Zoë'], ["greet", 11, '"}']]);
});

for (const [how, clear] of Object.entries({ "by its id": (session, id) => session.clearApproval(id), "with all others": (session) => session.clearApprovals() })) {
  test(`an approval stands until it is cleared ${how}, and its reason reaches the model`, async () => {
    const session = server.session();
    const ran = [];
    const model = scripted([call("test")], [call("test")], ["Done."]);
    const agent = (turn) => generateText({ model, ...steered(turn, { tools: { test: noting(ran, "test", { needsApproval: true }) }, offersAlways: ["test"] }) });
    const [question] = (await session.run(agent, { message: "Test." })).questions;
    await session.answer(question.id, { approve: true, always: true, reason: "but never push" });
    assert.deepEqual([question.offers_always, (await session.run(agent)).outcome, ran], [true, "completed", ["test", "test"]]);
    assert.match(JSON.stringify(model.requests[1].prompt), /but never push/);

    const [approval] = (await session.info()).approvals;
    assert.equal(approval.tool, "test");
    await clear(session, approval.id);
    assert.deepEqual((await session.info()).approvals ?? [], []);
  });
}

for (const seen of [true, false]) {
  test(`an approval ${seen ? "overrides a steer that was" : "gives way to a steer that was not"} seen`, async () => {
    const session = server.session();
    const loop = payOnce(() => "paid", { approval: true });
    await session.run(loop, { message: "Pay." });
    const earlier = await session.info();
    await session.send({ text: "I will keep it.", mode: "steer", sender: "customer" });
    const later = await session.info();
    assert.deepEqual(later.questions[0].steers.map((steer) => steer.text), ["I will keep it."]);
    await session.answer(later.questions[0].id, { approve: true, seen: (seen ? later : earlier).seq });
    assert.deepEqual(statuses(await session.run(loop)), [seen ? "pay completed" : "pay skipped"]);
  });
}

test("a late message adds to generateText's answer, also across a call, and new instructions apply", async () => {
  const session = server.session();
  const late = () => Promise.all([session.inject("CI is green."), session.configure({ instructions: "Never push." })]);
  const model = scripted(["The review.", late], ["Checking.", call("look")], ["Noted."]);
  const run = await session.run((turn) => generateText({ model, ...steered(turn, { tools: { look: noting([], "look") } }) }), { message: "Review." });
  assert.deepEqual([run.text, run.result.text, run.last], ["The review.\n\nNoted.", "The review.\n\nNoted.", "Noted."]);
  assert.deepEqual([model.saw(0)[0], model.saw(1)[0]], ["user: Review.", "system: Never push."]);
});

for (const steer of [true, false]) {
  test(`a start whose answer was lost ${steer ? "does not run over a steer" : "runs if nobody has steered"}`, async () => {
    const lost = [];
    const losing = async (url, init) => {
      const response = await fetch(url, init);
      if (!url.endsWith("/start") || lost.length > 0) return response;
      lost.push((await response.json()).run);
      if (steer) await session.steer("Don't pay.");
      throw new Error("the connection broke");
    };
    const session = server.session({ fetch: losing });
    let paid = 0;
    const run = await session.run(payOnce(() => paid++), { message: "Pay." });
    assert.deepEqual([lost, statuses(run), paid], steer ? [[true], ["pay not_started"], 0] : [[true], ["pay completed"], 1]);
  });
}

for (const shows of [true, false]) {
  test(`an approval says why, and a stopped tool's answer is ${shows ? "told to" : "kept from"} the model`, async () => {
    const session = server.session();
    const pay = tool({ inputSchema: z.object({}), needsApproval: true, execute: (_, options) => ["Which account?", "Sure?"].map((text) => callOf(options).ask(text)) });
    const options = { tools: { pay }, approvalTexts: { pay: "It moves money." }, showsAnswers: shows ? ["pay"] : [] };
    const model = scripted([call("pay")]);
    const agent = (turn) => generateText({ model, ...steered(turn, options) });
    const [approval] = (await session.run(agent, { message: "Pay." })).questions;
    assert.equal(approval.text, "It moves money.");
    await session.answer(approval.id, { approve: true });
    await session.answer((await session.run(agent)).questions[0].id, { text: "the blue one" });
    await session.run(agent);
    await session.interrupt();
    const result = (await session.transcript()).entries.find((entry) => entry.role === "tool");
    assert.equal(result.text.includes("the blue one"), shows);
  });
}
