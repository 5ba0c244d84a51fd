import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { aborted, hold } from "./support/hold.js";
import { eventOf, startServer, statuses } from "./support/server.js";

let server;
before(async () => {
  server = await startServer();
});
after(() => server.close());

const echo = ({ history }) => ({ text: history.at(-1).text });
const mail = { id: "mail", tool: "send_mail", input: { to: "ann" } };

test("a turn ends with an output, but not over an unread steer", async () => {
  const session = server.session();
  const ends = [];
  const loop = async (turn) => {
    for await (const step of turn) {
      if (step.number === 1) await session.steer("In euros.");
      ends.push(await turn.end({ read: step.history.at(-1).text }));
      await step.request(() => assert.fail("the model was asked"));
    }
  };
  const run = await session.run(loop, { message: "Add it up." });
  assert.deepEqual([ends, run.outcome, run.output], [[false, true], "completed", { read: "In euros." }]);
});

test("a turn goes on after a reply with no call", async () => {
  const loop = async (turn) => {
    for await (const step of turn) {
      await step.request(echo);
      if (step.number === 1) await step.continueTurn("That is not JSON.");
    }
  };
  assert.match((await server.session().run(loop, { message: "Go." })).last, /That is not JSON\./);
});

test("effects run once across an approval, with the input that was approved, and the state comes back", async () => {
  const session = server.session();
  const [ran, states] = [[], []];
  const tool = (call) => `sent ${ran.push(call.input.to)}`;
  const loop = async (turn) => {
    for await (const _ of turn) {
      states.push(turn.state);
      await turn.saveState({ runs: states.length });
      const [first] = await Promise.all([turn.runEffect(mail, tool), turn.runEffect(mail, tool)]);
      const second = await turn.runEffect({ id: "copy", tool: "send_mail", input: { to: `bob${states.length}` }, approval: true }, tool);
      if (second.status === "pending" || (await turn.end([first.output, second.output]))) return;
    }
  };
  const { questions } = await session.run(loop, { message: "Tell them." });
  assert.deepEqual(ran, ["ann"]);
  await session.answer(questions[0].id, { approve: true });
  const run = await session.run(loop);
  assert.deepEqual([ran, states, run.output], [["ann", "bob1"], [undefined, { runs: 1 }], ["sent 1", "sent 2"]]);
});

test("an effect is skipped over an unread steer, and runs once the model has read it", async () => {
  const session = server.session();
  const loop = async (turn) => {
    for await (const step of turn) {
      await step.request(echo);
      if (step.number === 1) await session.steer("Be kind.");
      await turn.runEffect(mail, () => "sent");
    }
  };
  assert.deepEqual(statuses(await session.run(loop, { message: "Go." })), ["send_mail skipped", "send_mail completed"]);
});

test("a loop may leave a step untouched and iterate again, as when it looks at the turn before a framework takes it", async () => {
  const loop = async (turn) => {
    for await (const _ of turn) break;
    for await (const step of turn) await step.request(() => ({ text: "Done." }));
  };
  assert.equal((await server.session().run(loop, { message: "Go." })).text, "Done.");
});

test("an effect waits for its approval while a detached call keeps the turn from being parked", async () => {
  const [session, building] = [server.session(), hold()];
  const loop = async (turn) => {
    for await (const step of turn) {
      await step.request(() => (step.number === 1 ? { calls: [{ tool: "build" }] } : { text: "Done." }));
      await step.run(() => building.here(), { detachable: ["build"] });
      if (step.number !== 2) continue;
      const { status } = await turn.runEffect({ ...mail, approval: true }, () => "sent");
      building.release();
      if (status === "pending") return;
    }
  };
  const run = session.run(loop, { message: "Go." });
  await building.reached;
  await session.send({ text: "Mail them now.", mode: "steer", urgent: true });
  await eventOf(session, { type: "question.opened" });
  const [question] = (await session.info()).questions;
  await session.answer(question.id, { approve: true });
  assert.deepEqual([(await run).outcome, statuses(await run).sort()], ["completed", ["build completed", "send_mail completed"]]);
});

test("a stop that comes while an effect waits beside a detached call gives the effect its result", async () => {
  const building = hold();
  let stop;
  // A heartbeat with no wait is the effect's, just after a start that found it waiting.
  const stopping = async (url, init) => {
    if (url.endsWith("/heartbeat") && init.body === "{}") {
      stop ??= session.interrupt();
      await eventOf(session, { type: "turn.stopping" });
    }
    return fetch(url, init);
  };
  const session = server.session({ fetch: stopping });
  const results = [];
  const loop = async (turn) => {
    for await (const step of turn) {
      await step.request(() => (step.number === 1 ? { calls: [{ tool: "build" }] } : { text: "Done." }));
      await step.run(() => building.here(), { detachable: ["build"] });
      if (step.number !== 2) continue;
      const { status } = await turn.runEffect({ ...mail, approval: true }, () => "sent");
      results.push(status);
      building.release();
      if (status === "pending") return;
    }
  };
  const run = session.run(loop, { message: "Go." });
  await building.reached;
  await session.send({ text: "Mail them now.", mode: "steer", urgent: true });
  assert.deepEqual([(await run).outcome, results], ["interrupted", ["not_started"]]);
  await stop;
});

test("a stop reaches an effect", async () => {
  const [session, running] = [server.session(), hold()];
  const loop = async (turn) => {
    for await (const _ of turn) {
      await turn.runEffect(mail, ({ signal }) => {
        running.here();
        return aborted(signal);
      });
      await turn.saveState("late");
      if (await turn.end("Sent.")) return;
    }
  };
  const run = session.run(loop, { message: "Go." });
  await running.reached;
  await session.interrupt();
  assert.deepEqual([(await run).outcome, (await run).text, statuses(await run)], ["interrupted", "", ["send_mail interrupted"]]);
});

test("a loop that breaks the order fails its turn with the cause", async () => {
  const endsEarly = async (turn) => {
    for await (const step of turn) {
      await step.request(() => ({ calls: [{ tool: "look" }] }));
      await turn.end();
    }
  };
  await assert.rejects(server.session().run(endsEarly, { message: "Go." }), { code: "step_mismatch", message: /has no result yet/ });

  const asks = async (turn) => {
    for await (const _ of turn) await turn.runEffect({ ...mail, approval: true }, () => "sent");
  };
  const forgets = async (turn) => {
    for await (const step of turn) await step.request(echo);
  };
  const renames = async (turn) => {
    for await (const _ of turn) await turn.runEffect({ ...mail, id: "other" }, () => "sent");
  };
  for (const loop of [forgets, renames]) {
    const session = server.session();
    await session.answer((await session.run(asks, { message: "Go." })).questions[0].id, { approve: true });
    await assert.rejects(session.run(loop), /the effect "mail"/);
    assert.equal((await session.turn(1)).outcome, "failed");
  }
});

test("serve goes on after a loop that ends its turn and returns", async () => {
  const session = server.session();
  await session.configure({ agent: "external" });
  const [stop, errors] = [new AbortController(), []];
  const loop = async (turn) => {
    for await (const step of turn) if (await turn.end(step.history.findLast((entry) => entry.role === "user").text)) return;
  };
  const serving = server.client().serve(loop, { signal: stop.signal, concurrency: 1, onError: (error) => errors.push(error) });
  for (const text of ["One.", "Two."]) await session.followup(text);
  await eventOf(session, { type: "turn.ended", turn: 2 });
  stop.abort();
  await serving;
  assert.deepEqual([errors, (await session.turn(1)).text, (await session.turn(2)).text], [[], "One.", "Two."]);
});
