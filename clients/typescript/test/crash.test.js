import assert from "node:assert/strict";
import { fork } from "node:child_process";
import { once } from "node:events";
import { after, before, describe, test } from "node:test";
import { tool } from "ai";
import { callOf, steered } from "steerway/ai";
import { z } from "zod";
import { frameworks } from "./support/frameworks.js";
import { scripted } from "./support/model.js";
import { startServer, statuses, token } from "./support/server.js";

let server;
before(async () => {
  server = await startServer();
});
after(() => server.close());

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

describe("a worker that is killed in the middle of a call", { concurrency: true }, () => {
  for (const framework of ["generateText", "streamText"]) {
    test(`${framework} runs nothing twice, and tells the model what is unknown`, async (t) => {
      const { ran, run, model } = await recover(t, framework, "irreversible");
      assert.deepEqual([ran, statuses(run)], [[], ["reserve completed", "charge unknown", "ship not_started"]]);
      assert.match(model.saw(0).slice(-3).join("\n"), /^reserve: reserved\ncharge: .*unknown/);
    });

    test(`${framework} repeats only an idempotent call, under its key`, async (t) => {
      const { key, ran, run } = await recover(t, framework, "idempotent");
      assert.deepEqual(statuses(run), ["reserve completed", "charge completed", "ship completed"]);
      assert.deepEqual([ran.length, ran[0], ran[1][0]], [2, ["charge", key], "ship"]);
    });
  }
});
