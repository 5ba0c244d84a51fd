// The behaviours that every adapter must show, as docs/frameworks.md lists them.
import assert from "node:assert/strict";
import { fork } from "node:child_process";
import { once } from "node:events";
import { after, before, describe, test } from "node:test";
import { tool } from "ai";
import { callOf, steered } from "steerway/ai";
import { z } from "zod";
import { frameworks, version } from "./support/frameworks.js";
import { aborted, hold } from "./support/hold.js";
import { call, scripted } from "./support/model.js";
import { eventOf, startServer, statuses, token } from "./support/server.js";

let server;
before(async () => {
  server = await startServer();
});
after(() => server.close());

const simple = (execute) => tool({ inputSchema: z.object({}), execute });

/** Kills a worker's process in the middle of `charge`, and goes on with the turn here. */
async function recover(t, framework, effect) {
  // Once this worker has had to wait, the dead one's lease ends. One short enough to run out could do so under a live worker.
  const expiring = async (url, init) => {
    const response = await fetch(url, init);
    if (url.endsWith("/work") && response.status === 204) await fetch(lease, { method: "DELETE", headers: { Authorization: `Bearer ${token}` } });
    return response;
  };
  const session = server.session({ fetch: expiring });
  const worker = fork(new URL("support/doomed-worker.js", import.meta.url), [server.url, session.id, framework, effect]);
  t.after(() => worker.kill("SIGKILL"));
  const [{ key, lease }] = await once(worker, "message");
  worker.kill("SIGKILL");
  await once(worker, "exit");

  const ran = [];
  const noting = (name) => tool({ inputSchema: z.object({}), execute: (_, options) => ran.push([name, callOf(options).key]) });
  const tools = { reserve: noting("reserve"), charge: noting("charge"), ship: noting("ship") };
  const model = scripted(["Recovered."]);
  const run = await session.run((turn) => frameworks[framework]({ model, ...steered(turn, { tools, effects: { charge: effect } }) }));
  assert.deepEqual([run.turn, run.outcome, run.result.text], [1, "completed", "Recovered."]);
  return { key, ran, run, model };
}

for (const [name, framework] of Object.entries(frameworks)) {
  const agent = (model, options) => (turn) => framework({ model, system: "Be brief.", ...steered(turn, options) });
  const streams = name === "streamText";

  describe(`${name} of AI SDK ${version}`, () => {
    test("a steer reaches the model after the running call's result", async () => {
      const session = server.session();
      const reading = hold();
      const model = scripted(["Looking.", call("read", { path: "a.sql" })], ["The migration is fine."]);
      const read = tool({ inputSchema: z.object({ path: z.string() }), execute: ({ path }) => reading.here().then(() => ({ path, lines: 3 })) });
      const running = session.run(agent(model, { tools: { read }, effects: { read: "read" } }), { message: "Review it." });
      await reading.reached;
      const steer = await session.steer("Focus on the migration.");
      reading.release();

      const run = await running;
      assert.deepEqual(model.saw(1), [
        "system: Be brief.",
        "user: Review it.",
        "assistant: Looking.",
        'call: read {"path":"a.sql"}',
        'read: {"path":"a.sql","lines":3}',
        "notice",
        "user: Focus on the migration.",
      ]);
      assert.deepEqual([run.outcome, run.text, run.result.text], ["completed", "The migration is fine.", "The migration is fine."]);
      assert.deepEqual(run.result.steps[0].toolResults[0].output, { path: "a.sql", lines: 3 });
      assert.deepEqual(run.usage, { input: 20, output: 6, cached: 8, model: "scripted" });
      assert.equal((await session.receipt(steer.id)).state, "completed");
    });

    test("a steer during the final answer gets another step in the same run", async () => {
      const session = server.session();
      const answering = hold();
      const model = scripted(["Done.", answering.here], [" Fertig."]);
      const running = session.run(agent(model), { message: "Do it." });
      await answering.reached;
      await session.steer("In German.");
      answering.release();

      const run = await running;
      assert.deepEqual(model.saw(1).slice(1), ["user: Do it.", "assistant: Done.", "notice", "user: In German."]);
      assert.deepEqual([run.turn, run.outcome, run.text, run.last], [1, "completed", "Done.\n\n Fertig.", " Fertig."]);
      assert.equal(run.result.text, streams ? "Done. Fertig." : run.text);
      assert.equal(run.result.totalUsage.inputTokens, 20);
    });

    test("reads run side by side, and the gate keeps the call after them from starting", async () => {
      const session = server.session();
      const [first, second] = [hold(), hold()];
      let deployed = 0;
      const tools = { logs: simple(first.here), diff: simple(second.here), deploy: simple(() => deployed++) };
      const model = scripted([call("logs"), call("diff"), call("deploy")], ["Not deploying."]);
      const running = session.run(agent(model, { tools, effects: { logs: "read", diff: "read" } }), { message: "Ship it." });
      await Promise.all([first.reached, second.reached]);
      await session.steer("Not on a Friday.");
      first.release("quiet");
      second.release("small");

      assert.deepEqual(statuses(await running), ["logs completed", "diff completed", "deploy skipped"]);
      assert.equal(deployed, 0);
      assert.match(model.saw(1).at(-3), /^deploy: .*skipped/);
      assert.equal(model.saw(1).at(-1), "user: Not on a Friday.");
    });

    test("an approval outlasts a restart of the server, and a new worker goes on from the log", async () => {
      const session = server.session();
      const ran = [];
      const tools = {
        build: simple(() => `build ${ran.push("build")}`),
        deploy: tool({
          inputSchema: z.object({ to: z.string().default("production") }),
          needsApproval: ({ to }) => to === "production",
          execute: ({ to }) => `deploy ${ran.push(to)}`,
        }),
      };
      const model = scripted([call("build"), call("deploy", { to: "staging" }), call("deploy")]);
      const parked = await session.run(agent(model, { tools }), { message: "Ship it." });
      assert.deepEqual([parked.outcome, parked.questions[0].kind, ran], [null, "approval", ["build", "staging"]]);

      await server.kill();
      await server.start();
      await session.answer(parked.questions[0].id, { approve: true });
      const later = scripted(["Shipped."]);
      const run = await server.client().session(session.id).run(agent(later, { tools }));
      assert.deepEqual([run.outcome, run.result.text, ran], ["completed", "Shipped.", ["build", "staging", "production"]]);
      assert.deepEqual(later.saw(0).slice(-3), ["build: build 1", "deploy: deploy 2", "deploy: deploy 3"]);
    });

    test("a stop cuts the model's request, keeps its text and runs none of its calls", async () => {
      const session = server.session();
      const asked = hold();
      let deployed = 0;
      const model = scripted(["I will ", "deploy", call("deploy"), asked.here]);
      const running = session.run(agent(model, { tools: { deploy: simple(() => deployed++) } }), { message: "Ship it." });
      const { abortSignal } = await asked.reached;
      if (streams) await eventOf(session, { type: "delta" });

      const report = await session.interrupt();
      const run = await running;
      assert.deepEqual([report.outcome, report.calls, abortSignal.aborted, deployed], ["interrupted", [], true, 0]);
      assert.equal(run.text, streams ? "I will deploy" : "");
      assert.equal(run.result.text, run.text);
    });

    test("a stop aborts the running call, and reports each call as it ended", async () => {
      const session = server.session();
      const started = hold();
      const migrate = simple((_, options) => {
        callOf(options).emit("2 of 5 tables");
        started.here();
        return aborted(options.abortSignal);
      });
      const tools = { backup: simple(() => "saved"), migrate, deploy: simple(assert.fail) };
      const running = session.run(agent(scripted([call("backup"), call("migrate"), call("deploy")]), { tools }), { message: "Go." });
      await started.reached;

      const report = await session.interrupt();
      assert.deepEqual(statuses(report), ["backup completed", "migrate interrupted", "deploy not_started"]);
      assert.equal((await running).outcome, "interrupted");

      const model = scripted(["It stopped half way."]);
      await session.run(agent(model, { tools }), { message: "What happened?" });
      assert.match(model.saw(0).find((line) => line.startsWith("migrate:")), /interrupted.*2 of 5 tables/s);
    });

    test("after a worker is killed in a call, nothing runs twice, and the model is told what is unknown", async (t) => {
      const { ran, run, model } = await recover(t, name, "irreversible");
      assert.deepEqual([ran, statuses(run)], [[], ["reserve completed", "charge unknown", "ship not_started"]]);
      assert.match(model.saw(0).slice(-3).join("\n"), /^reserve: reserved\ncharge: .*unknown/);
    });
  });
}

for (const name of ["generateText", "streamText"]) {
  test(`after a worker is killed in an idempotent call, ${name} repeats only that, under its key`, async (t) => {
    const { key, ran, run } = await recover(t, name, "idempotent");
    assert.deepEqual(statuses(run), ["reserve completed", "charge completed", "ship completed"]);
    assert.deepEqual([ran.length, ran[0], ran[1][0]], [2, ["charge", key], "ship"]);
  });
}
