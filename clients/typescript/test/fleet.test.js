import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { after, before, test } from "node:test";
import { Webhook } from "standardwebhooks";
import { verifyWebhook } from "steerway";
import { startServer, webhookSecret as secret } from "./support/server.js";

let server;
before(async () => {
  server = await startServer();
});
after(() => server.close());

const otherSecret = `whsec_${btoa("b".repeat(32))}`;

async function pages(read, name, query) {
  const found = [await read({ limit: 1, ...query })];
  while (found.at(-1).next) found.push(await read({ limit: 1, after: found.at(-1).next, ...query }));
  return found.flatMap((page) => page[name]);
}

async function nextChange(changes) {
  for (;;) {
    const { value } = await changes.next();
    if (value.type !== "checkpoint") return value;
  }
}

test("sessions and questions are found page by page", async () => {
  const client = server.client();
  const asking = async (turn) => {
    for await (const step of turn) {
      await step.request(() => ({ calls: [{ tool: "pay", input: {}, approval: true }] }));
      await step.run(() => "paid");
    }
  };
  for (const [id, title] of Object.entries({ "f:b": "Refund & return", "f:a": "Late parcel", "f:c": "Another refund" })) {
    await client.session(id).configure({ agent: "external", title });
    if (id !== "f:c") await client.session(id).run(asking, { message: "Go." });
  }
  const ids = async (query) => (await pages((q) => client.sessions(q), "sessions", { prefix: "f:", ...query })).map(({ id }) => id);
  assert.deepEqual(await ids({ attention: true }), ["f:a", "f:b"]);
  assert.deepEqual(await ids({ q: "REFUND" }), ["f:b", "f:c"]);
  assert.deepEqual(await ids({ order: "recent" }), ["f:c", "f:a", "f:b"]);
  const questions = await pages((q) => client.questions(q), "questions", { prefix: "f:" });
  assert.deepEqual(questions.map(({ session }) => session), ["f:b", "f:a"]);
  assert.deepEqual((await client.questions({ kinds: ["question", "form"] })).questions, []);
});

test("changes go on across kills, even before the first", async (t) => {
  const client = server.client();
  const ended = new AbortController();
  t.after(() => ended.abort());
  const follow = (options) => client.changes({ prefix: "shop:", signal: ended.signal, ...options });
  await client.session("shop:old").configure({ agent: "external" });
  const changes = follow({ types: ["session.created", "session.deleted"] });
  assert.equal((await changes.next()).value.type, "checkpoint");

  const seen = [];
  for (const id of [1, 2]) {
    await server.kill();
    await server.start();
    for (const name of [`other:${id}`, `shop:${id}`]) await client.session(name).configure({ agent: "external" });
    seen.push(await nextChange(changes));
  }
  assert.deepEqual(seen.map(({ session }) => session), ["shop:1", "shop:2"]);
  assert.deepEqual(await nextChange(follow({ after: seen[0].cursor })), seen[1]);
  assert.equal((await nextChange(follow({ after: "start" }))).session, "shop:old");
  await assert.rejects(nextChange(follow({ after: "made-up" })), { name: "SteerwayError", message: /cursor/ });
});

test("the server's webhook is verified, as by the specification's own library", async (t) => {
  const receiver = createServer();
  await once(receiver.listen(0, "127.0.0.1"), "listening");
  t.after(() => receiver.close().closeAllConnections());
  const folder = mkdtempSync(join(tmpdir(), "steerway-webhook-"));
  t.after(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, "steerway.yaml"), `webhooks:\n- url: http://127.0.0.1:${receiver.address().port}\n  secret_env: WEBHOOK_SECRET\n`);
  const sender = await startServer("--config", join(folder, "steerway.yaml"));
  t.after(sender.close);

  const [[request]] = await Promise.all([once(receiver, "request"), sender.client().session("s").configure({ agent: "external" })]);
  const body = await buffer(request);
  const change = await verifyWebhook(body, request.headers, `${otherSecret} ${secret}\r\n`);
  assert.deepEqual([change.type, change.session], ["session.created", "s"]);
  assert.deepEqual(change, new Webhook(secret).verify(body, request.headers));
});

test("verifyWebhook takes what the specification's own library signs, and nothing else", async () => {
  const body = '{"session":"é"}';
  const signed = (minutes = 0) => {
    const time = new Date(Date.now() + minutes * 60_000);
    const signature = `v2,other v1,? ${new Webhook(secret).sign("msg_1", time, body)}`;
    return { "Webhook-Id": "msg_1", "Webhook-Timestamp": String(Math.floor(time / 1000)), "Webhook-Signature": signature };
  };
  assert.deepEqual(await verifyWebhook(body, signed(-4), secret), { session: "é" });
  assert.deepEqual(await verifyWebhook(await new Response(body).arrayBuffer(), new Headers(signed()), secret), { session: "é" });

  const changed = [{ "Webhook-Id": "msg_2" }, { "Webhook-Timestamp": "now" }, { "Webhook-Signature": "v1," }].map((header) => ({ ...signed(), ...header }));
  for (const headers of [{}, signed(-6), signed(6), ...changed]) await assert.rejects(verifyWebhook(body, headers, secret), { code: "unauthorized" });
  await assert.rejects(verifyWebhook(`${body} `, signed(), secret), { code: "unauthorized" });
  await assert.rejects(verifyWebhook(body, signed(), otherSecret), { code: "unauthorized" });
  for (const bad of ["", "whsec_", "not base64!", undefined]) await assert.rejects(verifyWebhook(body, signed(), bad), /whsec_/);
  await assert.rejects(verifyWebhook(JSON.parse(body), signed(), secret), /not parsed/);
});
