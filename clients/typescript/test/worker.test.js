import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { aborted, hold } from "./support/hold.js";
import { withTtl } from "./support/lease.js";
import { eventOf, startServer, statuses } from "./support/server.js";

let server;
before(async () => {
  server = await startServer();
});
after(() => server.close());

/** A hand-written loop, whose model asks for these calls and then repeats the last thing that it read. */
const loopOf = (calls, tool) => async (turn) => {
  for await (const step of turn) {
    await step.request(({ history }) => (history.some((entry) => entry.role === "tool") ? { text: history.at(-1).text } : { calls }));
    await step.run(tool);
  }
};

async function ownServer(t) {
  const own = await startServer();
  t.after(own.close);
  return own;
}

describe("a hand-written loop", { concurrency: true }, () => {
  for (const forgotten of ["request", "run"]) {
    test(`fails its turn if it forgets step.${forgotten}`, async () => {
      const loop = async (turn) => {
        for await (const step of turn) {
          if (forgotten !== "request") await step.request(() => ({ calls: [{ tool: "act" }] }));
          if (forgotten !== "run") await step.run(() => "Done.");
        }
      };
      const session = server.session();
      await assert.rejects(session.run(loop, { message: "Go." }), /skipped a step/);
      assert.equal((await session.turn(1)).outcome, "failed");
    });
  }

  test("keeps up its heartbeats through a call that outlasts the lease", async () => {
    const ttl = 0.75;
    const working = hold();
    const waits = [];
    let during = false;
    const counting = async (url, init) => {
      const counts = during && url.endsWith("/heartbeat");
      const response = await fetch(url, init);
      if (counts && response.ok && waits.push(JSON.parse(init.body).wait) > 3) working.release("done");
      return response;
    };
    const running = server.session({ fetch: withTtl(ttl, counting) }).run(loopOf([{ tool: "slow" }], working.here), { message: "Go." });
    await working.reached;
    during = true;
    assert.deepEqual([statuses(await running), new Set(waits)], [["slow completed"], new Set([ttl / 3])]);
  });

  test("goes on without a call that ignores a stop", async () => {
    const session = server.session();
    const deaf = hold();
    const running = session.run(loopOf([{ tool: "deaf" }], deaf.here), { message: "Go." });
    await deaf.reached;
    assert.deepEqual(statuses(await session.interrupt()), ["deaf unknown"]);
    assert.equal((await running).outcome, "interrupted");
    for await (const event of session.events()) {
      assert.notEqual(event.type, "lease.ended");
      if (event.type === "turn.ended") break;
    }
  });

  test("hands over what a failed request had streamed", async () => {
    const session = server.session();
    const model = ({ emit }) => {
      emit("Hm.", "reasoning");
      emit("So far");
      throw new Error("no quota");
    };
    const loop = async (turn) => {
      for await (const step of turn) await step.request(model);
    };
    await assert.rejects(session.run(loop, { message: "Go." }), /no quota/);
    const said = (await session.transcript()).entries.find((entry) => entry.role === "assistant");
    assert.deepEqual([said.reasoning, said.text], ["Hm.", "So far"]);
  });

  test("tells a tool its session", async () => {
    const session = server.session();
    await session.configure({ agent: "external", metadata: { tenant: "acme" }, workspace: "acme/site" });
    const run = await session.run(loopOf([{ tool: "who" }], (call) => `${call.session} ${call.metadata.tenant} ${call.workspace}`), { message: "Go." });
    assert.equal(run.text, `${session.id} acme acme/site`);
  });

  test("ends a cancelled call alone", async () => {
    const session = server.session();
    const started = hold();
    const tool = (call) => (call.tool === "slow" ? Promise.race([started.here(call.id), aborted(call.signal)]) : "fine");
    const running = session.run(loopOf([{ tool: "slow" }, { tool: "quick" }], tool), { message: "Go." });
    await session.cancelCall(await started.reached);
    assert.deepEqual(statuses(await running), ["slow cancelled", "quick completed"]);
  });

  test("runs a call once though every request's first reply is lost", async () => {
    const seen = new Set();
    const lossy = async (url, init) => {
      const response = await fetch(url, init);
      const request = `${url} ${init.body}`;
      if (!url.includes("/leases/") || seen.has(request)) return response;
      seen.add(request);
      throw new TypeError("the connection was reset");
    };
    let runs = 0;
    const run = await server.session({ fetch: lossy }).run(loopOf([{ tool: "pay" }], () => `paid ${++runs}`), { message: "Pay." });
    assert.deepEqual([run.outcome, run.text, runs], ["completed", "paid 1", 1]);
  });

  test("hears a stop though a heartbeat's connection has gone dead", async () => {
    const ttl = 3;
    let beats = 0;
    let expiry;
    let expired = false;
    const again = hold();
    const stalling = (url, init) => {
      if (!url.endsWith("/heartbeat")) return fetch(url, init);
      if (++beats === 1) {
        // Timers fire in order however late they are, so load cannot change which is first.
        expiry = setTimeout(() => {
          expired = true;
        }, ttl * 1000);
        return aborted(init.signal).finally(() => clearTimeout(expiry));
      }
      again.here();
      return fetch(url, init);
    };
    const session = server.session({ fetch: withTtl(ttl, stalling) });
    const started = hold();
    const running = session.run(loopOf([{ tool: "slow" }], (call) => Promise.race([started.here(), aborted(call.signal)])), { message: "Go." });
    await Promise.all([started.reached, again.reached]);
    assert.equal(expired, false);
    assert.deepEqual(statuses(await session.interrupt()), ["slow interrupted"]);
    await running;
  });

  test("fails a call whose question is refused, and does not run it again", async () => {
    let runs = 0;
    const run = await server.session().run(loopOf([{ tool: "form" }], (call) => call.ask(`Try ${++runs}`, { type: 7 })), { message: "Ask." });
    assert.deepEqual([statuses(run), runs], [["form failed"], 1]);
  });

  test("records an output that is larger than a request", async () => {
    const run = await server.session().run(loopOf([{ tool: "dump" }], () => `start${"x".repeat(25 * 2 ** 20)}end`), { message: "Go." });
    assert.deepEqual([statuses(run), run.text.slice(0, 5), run.text.slice(-3)], [["dump completed"], "start", "end"]);
  });

  test("forgets a redacted message that it had already read", async () => {
    const session = server.session();
    const loop = async (turn) => {
      for await (const step of turn) {
        await step.request(({ history }) => (step.number === 1 ? { calls: [{ tool: "redact" }] } : { text: history.map((entry) => entry.text).join("|") }));
        await step.run(() => session.redact("m1").then(() => "done"));
      }
    };
    const run = await session.run(loop, { message: { id: "m1", text: "A secret." } });
    assert.match(run.text, /^[^|]+\|\|done$/);
    assert.doesNotMatch(run.text, /secret/);
  });

  test("sends nothing to a session that the server runs itself", async () => {
    const session = server.session();
    await session.configure({});
    await assert.rejects(session.run(assert.fail, { message: "Go." }), { code: "invalid" });
    assert.equal((await session.info()).turn, 0);
  });

  test("waits for the worker that has its message's turn", async () => {
    const session = server.session();
    const working = hold();
    const first = session.run(loopOf([{ tool: "work" }], working.here), { message: "Go." });
    await working.reached;
    const second = session.run(assert.fail, { message: { id: "m2", text: "Faster.", mode: "steer" } });
    await eventOf(session, { type: "inbox.accepted", id: "m2" });
    working.release();
    const run = await second;
    assert.deepEqual([run.text, run.receipt.state, run.result], ["Faster.", "completed", undefined]);
    await first;
  });

  test("keeps the result of a call that ends during a restart of the server", async (t) => {
    const own = await ownServer(t);
    const working = hold();
    let runs = 0;
    const running = own.session().run(loopOf([{ tool: "pay" }], () => working.here(runs++)), { message: "Pay." });
    await working.reached;
    await own.kill();
    working.release("paid");
    await own.start();
    const run = await running;
    assert.deepEqual([run.outcome, run.text, runs], ["completed", "paid", 1]);
  });

  test("is served past an error, one turn at a time, and a shutdown lets its call finish", async (t) => {
    const own = await ownServer(t);
    const [broken, slow, waiting] = [own.session(), own.session(), own.session()];
    for (const session of [broken, slow, waiting]) await session.configure({ agent: "external" });
    const working = hold();
    const errors = [];
    const shutdown = new AbortController();
    const loop = (turn) => (turn.session === broken.id ? assert.fail("a bug") : loopOf([{ tool: "work" }], working.here)(turn));
    const serving = own.client().serve(loop, { concurrency: 1, signal: shutdown.signal, onError: (error) => errors.push(error.message) });
    t.after(() => shutdown.abort());

    await broken.send("Go.");
    assert.equal((await eventOf(broken, { type: "turn.ended" })).reason, "a bug");
    await slow.send("Go.");
    const call = await working.reached;
    const queued = await waiting.send("Go.");
    shutdown.abort();
    assert.equal(call.signal.aborted, false);
    working.release("finished");
    await serving;

    assert.deepEqual(errors, ["a bug"]);
    assert.equal((await waiting.receipt(queued.id)).waiting_on, "worker");
    assert.equal((await eventOf(slow, { type: "lease.ended" })).reason, "released");
    assert.equal((await slow.run(loopOf([], assert.fail))).text, "finished");
  });

  test("is served eight turns at a time", async (t) => {
    const own = await ownServer(t);
    for (let i = 0; i < 9; i++) {
      const session = own.session();
      await session.configure({ agent: "external" });
      await session.send("Go.");
    }
    let takes = 0;
    const counting = (url, init) => {
      if (url.endsWith("/work")) takes++;
      return fetch(url, init);
    };
    const full = hold();
    let turns = 0;
    const shutdown = new AbortController();
    const loop = () => (++turns < 8 ? aborted(shutdown.signal).catch(() => {}) : full.here());
    const serving = own.client({ fetch: counting }).serve(loop, { signal: shutdown.signal });
    await full.reached;
    shutdown.abort();
    full.release();
    await serving;
    assert.equal(takes, 8);
  });

  test("is not served for an agent that does not exist", async () => {
    await assert.rejects(server.client().serve(assert.fail, { agents: ["biling"] }), { code: "invalid", message: /biling/ });
  });
});
