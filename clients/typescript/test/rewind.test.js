import assert from "node:assert/strict";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { filePart } from "steerway";
import { startScript } from "./support/page.js";
import { startServer } from "./support/server.js";

let server, script, folder;
before(async () => {
  [script, folder] = [await startScript(), mkdtempSync(join(tmpdir(), "steerway-rewind-"))];
  const agents = { writer: { loop: "external", model: "demo" }, editor: { model: "openai-compatible/scripted", base_url: script.url, context_window: 100000 } };
  writeFileSync(join(folder, "config.yaml"), JSON.stringify({ agents }));
  server = await startServer("--config", join(folder, "config.yaml"), "--workspace", folder);
});
after(async () => {
  await server.close();
  script.close();
  rmSync(folder, { recursive: true });
});

/** A loop whose model repeats all that it was told. */
async function recite(turn) {
  for await (const step of turn) {
    await step.request(({ history }) => ({ text: history.flatMap((entry) => (entry.role === "user" ? entry.text : [])).join(" ") }));
  }
}

async function conversation(...texts) {
  const session = server.session();
  for (const text of texts) await session.run(recite, { message: { id: text, text } });
  return session;
}

test("a rewind happens once, though its first reply is lost", async () => {
  const { id } = await conversation("one", "two");
  let isLost = false;
  const session = server
    .client({
      async fetch(url, init) {
        const response = await fetch(url, init);
        if (isLost || !url.endsWith("/rewind")) return response;
        isLost = true;
        throw new TypeError("the connection broke");
      },
    })
    .session(id);
  const report = await session.rewind({ before: "two", message: { text: "three" } });
  assert.deepEqual([isLost, report.message.text, report.stands], [true, "three", []]);
  assert.equal((await session.run(recite)).text, "one three");
  assert.deepEqual([(await session.receipt("two")).rewound, (await session.info()).turn], [true, 3]);
  assert.deepEqual(await session.diff(1), { files: [] });
});

test("a page does not take a rewound session for one that is working", async () => {
  const session = await conversation("one");
  const working = async () => (await session.info()).turn_open;
  await session.rewind({ before: "one" });
  assert.equal(await working(), false);
  await session.pause();
  assert.equal(await working(), false);
  await session.resume();
  await session.send("two");
  assert.equal(await working(), true);
  await session.pause();
  assert.equal(await working(), true);
});

test("a turn's changes are diffs, and a rewind with files puts back those that nobody else has changed", async () => {
  const session = server.session();
  const read = (name) => readFileSync(join(folder, name), "utf8");
  writeFileSync(join(folder, "a.txt"), "old\n");
  const write = (path) => ["write_file", { path, content: "made\n" }];
  script.replies = [[["read_file", { path: "a.txt" }], ["edit_file", { path: "a.txt", old: "old", new: "new" }], write("b.txt"), write("c.txt")], ["Done."]];
  await session.configure({ agent: "editor" });
  const { id } = await session.send("Edit them.");
  await session.wait(id);
  const { files } = await session.diff(1);
  assert.deepEqual(files.map(({ path, change }) => `${path} ${change}`), ["a.txt modified", "b.txt created", "c.txt created"]);
  assert.match(files[0].diff, /^-old\n\+new$/m);

  writeFileSync(join(folder, "c.txt"), "mine\n");
  const { restored, conflicts } = await session.rewind({ before: id, files: true });
  assert.deepEqual([restored, conflicts], [["a.txt", "b.txt"], ["c.txt"]]);
  assert.deepEqual([read("a.txt"), read("c.txt"), readdirSync(folder).includes("b.txt")], ["old\n", "mine\n", false]);
});

test("a dry run changes nothing, and a fork goes its own way", async () => {
  const session = await conversation("one", "two");
  await session.rewind({ before: "one", dry_run: true });
  const fork = await session.fork({ id: `${session.id}-fork`, before: "two" });
  assert.equal(fork.fork_of, session.id);
  assert.equal((await server.client().session(fork.id).run(recite, { message: "left" })).text, "one left");
  assert.equal((await session.run(recite, { message: "right" })).text, "one two right");
  await assert.rejects(session.fork({ id: fork.id, before: "one" }), { code: "id_conflict" });
});

test("a session starts with an imported conversation", async () => {
  const session = server.session();
  const unanswered = [{ role: "assistant", calls: [{ id: "c", tool: "look" }] }];
  await assert.rejects(session.configure({ history: unanswered }), { code: "invalid", message: /history\[0\]/ });
  await session.configure({ agent: "external", history: [{ role: "user", text: "old" }, { role: "assistant", text: "Noted." }] });
  assert.equal((await session.run(recite, { message: "new" })).text, "old new");
});

test("an aside is answered outside the conversation", async () => {
  const session = server.session();
  await session.configure({ agent: "writer" });
  const { id } = await session.aside("What are you doing?");
  const { state, answer } = await session.wait(id);
  assert.equal(state, "completed");
  assert.match(answer, /\w/);
  assert.deepEqual((await session.transcript()).entries, []);
});

test("an aside's answer is not doubled by a new connection, even after a turn's end", async () => {
  const delta = (offset, text) => ({ type: "aside.delta", id: "a", offset, text });
  const connections = [[delta(0, "Né"), { type: "turn.ended", seq: 4 }], [delta(0, "Néarly"), { type: "aside.ended", id: "a", seq: 5 }]];
  const fetch = async () => new Response(connections.shift().map((event) => `data: ${JSON.stringify(event)}\n\n`).join(""), { headers: { "Content-Type": "text/event-stream" } });
  const pieces = [];
  for await (const event of server.session({ fetch }).events()) {
    if (event.type === "aside.ended") break;
    if (event.type === "aside.delta") pieces.push(event.text);
  }
  assert.deepEqual(pieces, ["Né", "arly"]);
});

test("files are sent as what they are, whatever a browser calls them", async () => {
  const session = server.session();
  const source = "const é = 1;\n".repeat(2000);
  const files = [new File([source], "a.ts", { type: "video/mp2t" }), new File(["%PDF-1.7"], "b"), new File(["png"], "c.png", { type: "image/png" })];
  const { parts } = await session.send({ parts: await Promise.all(files.map((file) => filePart(file))) });
  assert.deepEqual(parts.map((part) => `${part.type} ${part.name} ${part.media_type}`), ["file a.ts text/plain", "file b application/pdf", "image undefined image/png"]);
  assert.equal(await (await session.image(parts[0].digest)).text(), source);
  await assert.rejects(session.send({ parts: [await filePart(new Blob([new Uint8Array([0, 255])]), "d.zip")] }), { code: "invalid", message: /d\.zip.*UTF-8/ });
});

test("an edit that has not seen another is refused", async () => {
  const session = server.session();
  const { id } = await session.send({ text: "First.", delay: 3600 });
  const { seq: seen } = await session.info();
  await session.edit(id, { text: "Theirs.", seen });
  await assert.rejects(session.edit(id, { text: "Mine.", seen }), (error) => error.code === "edit_conflict" && error.receipt.text === "Theirs.");
});

test("the agents are listed, the default first", async () => {
  const [{ name, external }] = await server.client().agents();
  assert.deepEqual([name, external], ["writer", true]);
});
