// Usage: node client.mjs VERSION URL before|after, with STEERWAY_TOKEN set.
// a2a_test.go plays the model, and restarts the server between the two parts.
import assert from "node:assert/strict";
import { CancelTaskRequest, GetTaskRequest, SendMessageRequest, TaskState } from "@a2a-js/sdk";
import { ClientFactory, DefaultAgentCardResolver, JsonRpcTransportFactory } from "@a2a-js/sdk/client";

const [version, url, part] = process.argv.slice(2);
const legacyCompat = { enabled: version === "0.3" };

// For 0.3 the client gets only the fields of the card that a 0.3 client knows.
async function fetchCard(...request) {
  const card = await (await fetch(...request)).json();
  return Response.json(legacyCompat.enabled ? { ...card, supportedInterfaces: undefined, securityRequirements: undefined } : card);
}

function fetchWithToken(target, init) {
  assert.equal(JSON.parse(init.body).method.includes("/"), legacyCompat.enabled, "a method of the other version");
  const headers = new Headers(init.headers);
  headers.set("Authorization", `Bearer ${process.env.STEERWAY_TOKEN}`);
  return fetch(target, { ...init, headers });
}

const client = await new ClientFactory({
  transports: [new JsonRpcTransportFactory({ fetchImpl: fetchWithToken, legacyCompat })],
  cardResolver: new DefaultAgentCardResolver({ fetchImpl: fetchCard, legacyCompat }),
}).createFromUrl(url);

const message = (messageId, to, content, configuration) =>
  SendMessageRequest.fromJSON({ message: { messageId, role: "ROLE_USER", parts: [content], ...to }, configuration });
const get = (id) => client.getTask(GetTaskRequest.fromJSON({ id }));
const stateOf = (task) => TaskState[task.status.state].replace("TASK_STATE_", "");
const textOf = (holder) => holder.parts[0].content.value;
const context = { contextId: "work" };

// follow rebuilds the reply from a stream, and calls act at its first words.
async function follow(stream, act) {
  let state;
  let reply;
  for await (const { payload } of stream) {
    if (payload.$case !== "artifactUpdate") {
      state = stateOf(payload.value);
      continue;
    }
    if (reply === undefined) await act(payload.value.taskId);
    reply = (payload.value.append ? reply : "") + textOf(payload.value.artifact);
  }
  return [state, reply];
}

async function before() {
  const steered = await follow(client.sendMessageStream(message("steer", context, { text: "Review it." })), async (taskId) => {
    const task = await client.sendMessage(message("left", { taskId }, { text: "Only the tests." }, { returnImmediately: true }));
    assert.equal(stateOf(task), "WORKING");
    console.log("steered");
  });
  assert.deepEqual(steered, ["COMPLETED", "Reading.\n\nThe tests pass."]);
  await assert.rejects(client.sendMessage(message("late", { taskId: "work/steer" }, { text: "More." })), /has ended/);

  const started = await client.sendMessage(message("cancel", context, { text: "Write a novel." }, { returnImmediately: true }));
  const cancelled = await follow(client.resubscribeTask({ id: started.id }), async (id) => {
    assert.equal(stateOf(await client.cancelTask(CancelTaskRequest.fromJSON({ id }))), "CANCELED");
  });
  assert.deepEqual(cancelled, ["CANCELED", "Chapter one"]);

  const asking = await client.sendMessage(message("approve", context, { text: "Ship it." }));
  assert.equal(stateOf(asking), "INPUT_REQUIRED");
  assert.deepEqual(asking.status.message.parts[1].content.value.input, { command: "echo shipped" });
  assert.equal(stateOf(await client.sendMessage(message("chat", { taskId: asking.id }, { text: "Sure, why not?" }))), "INPUT_REQUIRED");
}

async function after() {
  const steered = await get("work/steer");
  assert.deepEqual([stateOf(steered), textOf(steered.artifacts[0])], ["COMPLETED", "Reading.\n\nThe tests pass."]);
  assert.deepEqual(steered.history.map(textOf), ["Review it.", "Reading.", "Only the tests.", "The tests pass."]);
  assert.equal(stateOf(await get("work/cancel")), "CANCELED");
  assert.equal(stateOf(await get("work/approve")), "INPUT_REQUIRED");
  await assert.rejects(get("work/absent"), /there is no task/);

  const done = await client.sendMessage(message("yes", { taskId: "work/approve" }, { data: { approve: true } }));
  assert.deepEqual([stateOf(done), textOf(done.artifacts[0])], ["COMPLETED", "Shipped."]);
  if (version === "1.0") {
    const { tasks } = await client.listTasks({ ...context, status: TaskState.TASK_STATE_UNSPECIFIED });
    assert.deepEqual(
      tasks.map((task) => task.id),
      ["work/approve", "work/cancel", "work/steer"],
    );
  }
}

await { before, after }[part]();
