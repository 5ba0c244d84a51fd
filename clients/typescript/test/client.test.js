import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { after, before, test } from "node:test";
import { Client, SteerwayError } from "steerway";
import { hold } from "./support/hold.js";
import { eventOf, startServer, token } from "./support/server.js";

let server;
before(async () => {
  server = await startServer();
});
after(() => server.close());

/** A session whose turns stay open, since no worker takes them. */
async function unserved(options) {
  const session = server.session(options);
  await session.configure({ agent: "external" });
  return session;
}

/** A fetch that loses the reply to its first POST, after awaiting `meanwhile`. */
function losingFirstReply(meanwhile) {
  let lost = false;
  return async (url, init) => {
    const response = await fetch(url, init);
    if (lost || init.method !== "POST") return response;
    lost = true;
    await meanwhile?.();
    throw new TypeError("the connection was reset");
  };
}

test("a message is answered, and the session can be read, listed and deleted", async () => {
  const session = server.session();
  const greet = async (turn) => {
    for await (const step of turn) await step.request(() => ({ text: "Hi." }));
  };
  await session.configure({ agent: "external" });
  const waiting = session.wait((await session.send("Hello.")).id);
  await session.run(greet);
  const receipt = await waiting;
  const turn = await session.turn(receipt.turn);
  const { entries } = await session.transcript();
  assert.deepEqual([receipt.state, entries[0].text, turn.text], ["completed", "Hello.", "Hi."]);
  assert.deepEqual((await server.client().sessions({ prefix: session.id, limit: 1 })).sessions.map(({ id }) => id), [session.id]);
  assert.equal((await session.redact(receipt.id)).redacted, true);
  await assert.rejects(session.compact(), { code: "invalid" });
  await session.delete();
  await assert.rejects(session.info(), { code: "not_found", status: 404 });
});

test("pending messages can be edited, withdrawn, held and released", async () => {
  const session = await unserved();
  assert.equal((await session.pause()).status, "paused");
  const [followup, inject] = [await session.followup("One."), await session.inject("Two.")];
  assert.equal((await session.edit(followup.id, { text: "First." })).text, "First.");
  assert.equal((await session.cancel(inject.id)).state, "cancelled");
  await assert.rejects(session.edit(inject.id, { text: "Late." }), (error) => error instanceof SteerwayError && error.receipt.state === "cancelled");
  assert.deepEqual((await session.interrupt()).held, [followup.id]);
  assert.equal((await session.resume()).status, "running");
});

test("an image comes back as it was sent", async () => {
  const session = await unserved();
  const data = "R0lGODlhAQABAAAAACw=";
  const { parts } = await session.send({ parts: [{ type: "image", media_type: "image/gif", data }] });
  const image = await session.image(parts[0].digest);
  assert.deepEqual([image.type, Buffer.from(await image.arrayBuffer()).toString("base64")], ["image/gif", data]);
});

test("a send whose reply is lost is stored once", async () => {
  const session = await unserved({ fetch: losingFirstReply() });
  const receipt = await session.send("Once.");
  assert.deepEqual((await session.info()).inbox.map(({ id }) => id), [receipt.id]);
});

test("a stop whose reply is lost does not stop the turn after it", async () => {
  const session = await unserved();
  await session.send("First.");
  const lossy = server.client({ fetch: losingFirstReply(() => session.send("Second.")) }).session(session.id);
  assert.equal((await lossy.interrupt()).turn, 1);
  const { turn, status } = await session.info();
  assert.deepEqual([turn, status], [2, "running"]);
});

test("a request that is not safe to repeat is not, and an outage names the id to repeat", async () => {
  const session = await unserved({ fetch: losingFirstReply() });
  await assert.rejects(session.resume(), { code: "unavailable", message: /may have been stored/ });

  const impatient = await unserved({ fetch: losingFirstReply(), retryFor: 0 });
  const error = await impatient.send("Once.").catch((error) => error);
  await impatient.send({ id: error.id, text: "Once." });
  assert.deepEqual([error.code, (await impatient.info()).inbox.length], ["unavailable", 1]);
});

test("a request is tried again for 30 s", async (t) => {
  let tries = 0;
  t.mock.method(performance, "now", () => tries * 10_000);
  const down = async () => {
    tries++;
    throw new TypeError("the connection was refused");
  };
  await assert.rejects(server.session({ fetch: down }).info(), { code: "unavailable" });
  assert.equal(tries, 4);
});

test("a wait does not flood a server that is shutting down, and so answers at once", async () => {
  const order = [];
  const draining = async () => {
    if (order.push("asked") === 1) setTimeout(() => order.push("a moment passed"), 50);
    return Response.json({}, { headers: { "Steerway-Wait": order.length === 1 ? "timeout" : "reached" } });
  };
  await server.session({ fetch: draining }).wait("m");
  assert.deepEqual(order, ["asked", "a moment passed", "asked"]);
});

test("sends and events carry on through a restart, with no event missed or doubled", async (t) => {
  const own = await startServer();
  t.after(own.close);
  const refused = hold();
  const session = own.session({ fetch: (url, init) => fetch(url, init).catch((error) => refused.here().then(() => Promise.reject(error))) });
  await session.configure({ agent: "external" });
  await session.send("Before.");

  const events = [];
  let sending;
  for await (const event of session.events()) {
    events.push(event);
    if (event.text === "During.") break;
    if (event.text !== "Before.") continue;
    await own.kill();
    sending = session.send("During.");
    await refused.reached;
    await own.start();
    refused.release();
  }
  assert.equal((await sending).seq, events.at(-1).seq);
  assert.deepEqual(events.map(({ seq }) => seq), events.map((_, i) => i + 1));
});

test("a reconnect doubles none of the streamed text", async () => {
  const [middle, end] = [hold(), hold()];
  const session = await unserved();
  const running = session.run(
    async (turn) => {
      for await (const step of turn) {
        await step.request(async ({ emit }) => {
          emit("Grüße, ");
          await middle.here();
          emit("Ana.");
          await end.here();
          return { text: "Grüße, Ana." };
        });
      }
    },
    { message: "Greet." },
  );
  let connection;
  const breakable = async (url, init) => {
    const again = connection;
    connection = new AbortController();
    // In Node 20, the result of AbortSignal.any can be collected before it fires.
    init.signal.addEventListener("abort", connection.abort.bind(connection));
    const response = await fetch(url, { ...init, signal: connection.signal });
    if (again) middle.release();
    return response;
  };
  let seen = "";
  for await (const event of server.client({ fetch: breakable }).session(session.id).events()) {
    if (event.type === "delta") seen += event.text;
    if (seen === "Grüße, ") connection.abort();
    if (seen.endsWith("Ana.")) break;
  }
  end.release();
  await running;
  assert.equal(seen, "Grüße, Ana.");
});

test("the view resumes from its cursor, also in the middle of streamed text", async () => {
  const [middle, end] = [hold(), hold()];
  const session = await unserved();
  const model = async ({ emit }) => {
    emit("Grüße, ");
    await middle.here();
    emit("Ana.");
    await end.here();
    return { text: "Grüße, Ana." };
  };
  const loop = async (turn) => {
    for await (const step of turn) await step.request(model);
  };
  const running = session.run(loop, { message: "Greet." });
  let connection;
  const breakable = (url, init) => {
    connection = new AbortController();
    init.signal.addEventListener("abort", connection.abort.bind(connection));
    return fetch(url, { ...init, signal: connection.signal });
  };
  const connections = [];
  const onConnection = (connected) => connections.push(connected) === 3 && middle.release();
  const updates = [];
  for await (const frame of server.client({ fetch: breakable }).session(session.id).view({ onConnection })) {
    updates.push(...frame.updates);
    if (frame.updates.some(({ text }) => text?.text === "Grüße, ")) connection.abort();
    if (frame.updates.some(({ text }) => text?.text === "Ana.")) end.release();
    if (frame.updates.some(({ turn }) => turn?.outcome)) break;
  }
  await running;
  assert.deepEqual(connections, [true, false, true]);
  assert.deepEqual(updates.flatMap(({ text }) => text?.text ?? []), ["Grüße, ", "Ana."]);
  assert.deepEqual(updates.flatMap(({ message }) => message?.change ?? []), ["accepted", "delivered", "ended"]);
  assert.equal(updates.find(({ reply }) => reply).reply.appended, true);
});

test("the view begins at the last events and outlasts a restart, and an earlier page ends by itself", async (t) => {
  const own = await startServer();
  t.after(own.close);
  const session = own.session();
  for (const text of ["One.", "Two.", "Three."]) await session.inject(text);
  const textsOf = (frames) => frames.flatMap((frame) => frame.updates.flatMap(({ message }) => message?.text ?? []));

  const latest = [];
  for await (const frame of session.view({ last: 1 })) {
    latest.push(frame);
    if (textsOf([frame]).includes("Five.")) break;
    if (!textsOf([frame]).includes("Three.")) continue;
    await own.kill();
    await own.start();
    for (const text of ["Four.", "Five."]) await session.inject(text);
  }
  assert.deepEqual(textsOf(latest), ["Three.", "Four.", "Five."]);

  const earlier = [];
  for await (const frame of session.view({ until: latest[0].from })) earlier.push(frame);
  assert.deepEqual(textsOf(earlier), ["One.", "Two."]);
  await assert.rejects(session.view({ after: "no cursor" }).next(), { code: "invalid" });
  await assert.rejects(own.session().view().next(), { code: "not_found" });
});

test("events end quietly on a signal, and with an error when the session is deleted", async () => {
  const session = await unserved();
  const leaving = new AbortController();
  for await (const _ of session.events({ signal: leaving.signal })) leaving.abort();
  await assert.rejects(
    async () => {
      for await (const event of session.events()) if (event.seq === 1) await session.delete();
    },
    { code: "not_found" },
  );
});

test("a scoped token reaches only what it names", async () => {
  const made = await server.client().createToken({ name: "ana", prefix: "acme:", scopes: ["read", "send"] });
  const ana = server.client({ token: made.token });
  assert.equal((await ana.grant()).name, "ana");
  assert.equal((await ana.session("acme:1").inject("Hi.")).sender, "ana");
  await assert.rejects(ana.session("acme:1").interrupt(), { code: "forbidden", status: 403 });
  await assert.rejects(server.client({ token: "wrong" }).sessions(), { code: "unauthorized" });
});

test("a token has a tenant and can be revoked", async () => {
  const made = await server.client().createToken({ name: "revoked", prefix: "web:", tenant: "acme", scopes: ["stop"] });
  const holder = server.client({ token: made.token });
  await server.client().revokeTokens({ name: "revoked", prefix: "other:" });
  assert.equal((await holder.grant()).tenant, "acme");
  await server.client().revokeTokens({ name: "revoked" });
  await assert.rejects(holder.grant(), { code: "unauthorized" });
});

test("an address and a token work as people type them, and bad ones are named", async () => {
  const typed = new Client({ url: ` ${new URL(server.url).host}/ `, token: `${token}\r\n` });
  assert.equal((await typed.grant()).name, "");
  assert.throws(() => new Client({ token: undefined }), /token is missing/);
  assert.throws(() => new Client({ url: "ftp://127.0.0.1", token }), /not a server's address/);
  assert.throws(() => new Client({ url: `${server.url}/#token=x`, token }), /fragment/);
  for (const id of ["", "..", undefined, "a/b", "a?b"]) await assert.rejects(typed.session(id).send("Hi."), { code: "invalid" });
  await assert.rejects(typed.session("a").send({ text: "Hi.", mode: "stear" }), { code: "invalid", message: /stear/ });
});

test("a reply from something else is an error that says so", async (t) => {
  const other = createServer((request, response) => response.writeHead(request.method === "POST" ? 302 : 200, { Location: "/" }).end("<html>"));
  await once(other.listen(0, "127.0.0.1"), "listening");
  t.after(() => other.close().closeAllConnections());
  const session = new Client({ url: `127.0.0.1:${other.address().port}`, token }).session("a");
  for (const request of [() => session.info(), () => session.send("Hi."), () => session.events().next()]) await assert.rejects(request, { code: "foreign" });
});

test("a changed file is read by its digest", async (t) => {
  const write = { name: "write_file", arguments: JSON.stringify({ path: "menu", content: "café\n" }) };
  const choices = [
    { delta: { tool_calls: [{ index: 0, id: "c", function: write }] }, finish_reason: "tool_calls" },
    { delta: { content: "Done." }, finish_reason: "stop" },
  ];
  const model = createServer((_, response) =>
    response.writeHead(200, { "Content-Type": "text/event-stream" }).end(`data: ${JSON.stringify({ choices: [choices.shift()] })}\n\ndata: [DONE]\n\n`),
  );
  await once(model.listen(0, "127.0.0.1"), "listening");
  t.after(() => model.close());
  const own = await startServer("--model", "openai-compatible/scripted", "--base-url", `http://127.0.0.1:${model.address().port}`);
  t.after(() => own.close());
  const session = own.session();
  assert.equal((await session.wait((await session.send("Write the menu.")).id)).state, "completed");
  const saved = await eventOf(session, { type: "file.saved" });
  assert.equal(await (await session.savedFile(saved.after)).text(), "café\n");
});
