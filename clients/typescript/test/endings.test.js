import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { APICallError } from "ai";
import { ContentRefusedError, ImageRefusedError } from "steerway";
import { steered } from "steerway/ai";
import { messagesOf } from "../dist/ai/messages.js";
import { frameworks } from "./support/frameworks.js";
import { aborted, hold } from "./support/hold.js";
import { scripted } from "./support/model.js";
import { eventOf, startServer } from "./support/server.js";

let server;
before(async () => {
  server = await startServer();
});
after(() => server.close());

const other = (raw) => ({ finish: "other", raw });
const agent = (name, model) => (turn) => frameworks[name]({ model, ...steered(turn) });

for (const name of ["generateText", "streamText"]) {
  describe(name, { concurrency: true }, () => {
    for (const [raw, outcome] of Object.entries({ eos: "completed", TOKEN_LIMIT: "max_tokens" })) {
      test(`the host's reason ${raw} ends the turn as ${outcome}`, async () => {
        const run = await server.session().run(agent(name, scripted(["Seven.", other(raw)])), { message: "Go." });
        assert.deepEqual([run.outcome, run.usage], [outcome, { input: 10, output: 3, cached: 4, model: "scripted" }]);
      });
    }

    test("a reply that the host gave up on is asked for again", async () => {
      const run = await server.session().run(agent(name, scripted(["It is 4", other("timeout")], ["It is 42."])), { message: "Go." });
      assert.deepEqual([run.outcome, run.text, run.usage.input], ["completed", "It is 42.", 20]);
    });

    test("an unknown reason fails the turn", async () => {
      const session = server.session();
      await assert.rejects(session.run(agent(name, scripted(["Half", other("novel")])), { message: "Go." }), /unknown reason.*novel/);
      const { outcome, usage } = await session.turn(1);
      assert.deepEqual([outcome, usage.input], ["failed", 10]);
    });

    const filter = new APICallError({ message: "filtered", url: "", requestBodyValues: {}, statusCode: 400, responseBody: '{"error":{"code":"content_filter"}}' });
    for (const [how, ending] of Object.entries({ "the provider's reason": { finish: "content-filter" }, "the host's reason": other("spii"), "an error": filter })) {
      test(`content that is refused with ${how} is left out of later requests`, async () => {
        const session = server.session();
        const model = scripted([ending], ["Hello."]);
        await assert.rejects(session.run(agent(name, model), { message: "Bad words." }), ContentRefusedError);
        assert.equal((await session.run(agent(name, model), { message: "Hi." })).text, "Hello.");
        assert.deepEqual([model.saw(1)[0], model.saw(1).at(-1)], ["notice", "user: Hi."]);
        assert.ok(!JSON.stringify(model.requests[1].prompt).includes("Bad words."));
      });
    }

    test("a reply with only reasoning is asked for again", async () => {
      const model = scripted([{ type: "reasoning", text: "Hm." }], ["Seven."]);
      const run = await server.session().run(agent(name, model), { message: "Go." });
      assert.deepEqual([run.text, run.result.text, model.saw(1)], ["Seven.", "Seven.", ["user: Go.", "notice"]]);
    });
  });
}

for (const [how, ending] of Object.entries({ "just closes": other(), "has an error": { type: "error", error: "overloaded" } })) {
  test(`a stream that ${how} keeps its text and its usage, and is asked for again`, async () => {
    const model = scripted([{ type: "response-metadata", modelId: "m1" }, "It is 4", ending], ["2."]);
    const session = server.session();
    const run = await session.run(agent("streamText", model), { message: "Go." });
    assert.deepEqual([run.outcome, run.text, run.usage.input], ["completed", "It is 42.", 20]);
    assert.equal((await eventOf(session, { type: "step.replied" })).usage.model, "m1");
  });
}

test("a reply that is not streamed needs no reason", async () => {
  const run = await server.session().run(agent("generateText", scripted(["Seven.", other()])), { message: "Go." });
  assert.deepEqual([run.outcome, run.text], ["completed", "Seven."]);
});

test("a result's images follow the last result", () => {
  const result = { role: "tool", tool: "look", status: "completed", text: "Seen." };
  const parts = [{ type: "text", text: "Seen." }, { type: "image", media_type: "image/png", data: "AAAA" }];
  const [results, images, ...rest] = messagesOf([{ ...result, call: "a", parts }, { ...result, call: "b" }]);
  assert.deepEqual([results.content.length, images.role, images.content[1], rest], [2, "user", { type: "file", data: "AAAA", mediaType: "image/png" }, []]);
});

const loop = (model) => async (turn) => {
  for await (const step of turn) await step.request(model);
};

test("a loop's stopped request keeps the usage that it reported", async () => {
  const session = server.session();
  const asking = hold();
  const model = ({ reportUsage, signal }) => {
    reportUsage({ input: 900, model: "m1" });
    asking.here();
    return aborted(signal);
  };
  const running = session.run(loop(model), { message: "Go." });
  await asking.reached;
  await session.interrupt();
  assert.deepEqual((await running).usage, { input: 900, output: 0, cached: 0, model: "m1", incomplete: true });
});

test("a loop can say that the host refused an image", async () => {
  const session = server.session();
  const model = () => Promise.reject(new ImageRefusedError("no images"));
  await assert.rejects(session.run(loop(model), { message: "Go." }), ImageRefusedError);
  assert.equal((await eventOf(session, { type: "step.failed" })).refused, "images");
});
