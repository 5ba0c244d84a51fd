import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, before, test } from "node:test";
import * as ai from "ai";
import { steered } from "steerway/ai";
import { z } from "zod";
import { losingLeaseAt } from "./support/lease.js";
import { call, scripted } from "./support/model.js";
import { startServer, statuses } from "./support/server.js";

let server;
before(async () => {
  server = await startServer();
});
after(() => server.close());

const readme = readFileSync(new URL("../README.md", import.meta.url), "utf8");
const tools = { search: ai.tool({ inputSchema: z.object({}), execute: () => "found" }) };

/** Runs the example that declares `name`, with these variables in scope, and returns the value of `name`. */
function example(name, variables) {
  const blocks = [...readme.matchAll(/^```ts\n(.*?)^```/gms)].map((match) => match[1]);
  const code = blocks.find((block) => block.includes(`const ${name} =`));
  assert.ok(code, `no example in the README declares ${name}`);
  const scope = { ...ai, steered, tools, ...variables };
  return new Function(...Object.keys(scope), `${code.replaceAll(": Turn", "")}return ${name};`)(...Object.values(scope));
}

for (const name of ["streaming", "looping"]) {
  test(`the README's ${name} loop runs a turn`, async () => {
    const run = await server.session().run(example(name, { model: scripted([call("search")], ["Here ", "it is."]) }), { message: "Find it." });
    assert.deepEqual([run.outcome, statuses(run), run.text], ["completed", ["search completed"], "Here it is."]);
  });
}

test("the README's drafting loop mails its draft once it is approved, though its first worker is lost", async () => {
  const [session, sent] = [server.session({ fetch: losingLeaseAt("/effects") }), []];
  const loop = example("drafting", { write: () => "Dear Ann", sendMail: (input) => sent.push(input) });
  const { questions } = await session.run(loop, { message: "Write to Ann." });
  await session.answer(questions[0].id, { approve: true });
  assert.deepEqual([(await session.run(loop)).output, sent], [{ sent: true }, [{ text: "Dear Ann" }]]);
});

test("the README's refunding loop asks about a large refund, and ends with an output", async () => {
  const session = server.session();
  const refund = ai.tool({ inputSchema: z.object({ cents: z.number() }), execute: () => "paid" });
  const loop = example("refunding", { z, tools: { refund }, model: scripted([call("refund", { cents: 9000 })], ['{"refunded": true}']) });
  const { questions } = await session.run(loop, { message: "Refund it." });
  await session.answer(questions[0].id, { approve: true });
  assert.deepEqual((await session.run(loop)).output, { refunded: true });
});
