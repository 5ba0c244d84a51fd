// The AI SDK's stock chat against POST /ai-sdk. Its requests go to two replicas in turn.
import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import * as ai7 from "ai";
import * as ai6 from "ai-6";
import { hold } from "./support/hold.js";
import { linesOf, openChat, startScript } from "./support/page.js";
import { noPostgres, startPostgres } from "./support/postgres.js";
import { eventOf, startServer } from "./support/server.js";

const everything = ["read", "send", "approve", "answer"];
const command = ["run_command", { command: "echo refunded" }];

describe("POST /ai-sdk", { skip: noPostgres }, () => {
  const replicas = [];
  const shutdown = new AbortController();
  let script, database, folder, owner, serving;
  before(async () => {
    [script, database] = await Promise.all([startScript(), startPostgres()]);
    folder = mkdtempSync(join(tmpdir(), "steerway-chat-"));
    const agents = { builtin: { model: "openai-compatible/scripted", base_url: script.url, context_window: 100000 }, worker: { loop: "external" } };
    writeFileSync(join(folder, "config.yaml"), JSON.stringify({ agents }));
    while (replicas.length < 2) replicas.push(await startServer("--db", database.url, "--config", join(folder, "config.yaml")));
    owner = replicas[0].client();
    serving = replicas[1].client().serve(script.loop, { agents: ["worker"], signal: shutdown.signal, onError() {} });
  });
  after(async () => {
    shutdown.abort();
    await serving;
    for (const part of [...replicas, script, database]) await part?.close();
    rmSync(folder, { recursive: true, force: true });
  });

  let [sessions, requests] = [0, 0];
  async function begin(ai, agent, ...replies) {
    Object.assign(script, { replies, requests: [] });
    const session = owner.session(`web:${++sessions}`);
    await session.configure({ agent });
    const open = async ({ name = "ana", scopes = everything, prefix = "web:", loads, ...options } = {}) => {
      const { token } = await owner.createToken({ name, prefix, scopes });
      const headers = { Authorization: `Bearer ${token}` };
      const balanced = (path, init) => fetch(replicas[++requests % 2].url + path, init);
      const history = () => replicas[1].client({ token }).session(session.id).chatMessages();
      const chat = openChat(ai, {
        id: session.id,
        messages: loads ? await history() : [],
        transport: new ai.DefaultChatTransport({ api: "/ai-sdk", headers, fetch: balanced, body: { theme: "dark" } }),
        sendAutomaticallyWhen: (chat) => ai.lastAssistantMessageIsCompleteWithApprovalResponses(chat) || ai.lastAssistantMessageIsCompleteWithToolCalls(chat),
        ...options,
      });
      /** Checks the page, and that a page which loads now would show the same. */
      chat.has = async (...lines) => {
        assert.ifError(chat.error);
        assert.deepEqual(chat.lines(), lines);
        const messages = await ai.validateUIMessages({ messages: await history() });
        assert.deepEqual(linesOf(messages), lines);
        const replyIDs = (messages) => messages.filter(({ role }) => role === "assistant").map(({ id }) => id);
        assert.deepEqual(replyIDs(messages), replyIDs(chat.messages));
      };
      return chat;
    };
    return { session, open, chat: await open() };
  }
  const accepted = (session, text) => eventOf(session, { type: "inbox.accepted", text });

  for (const [version, ai, agent] of [[7, ai7, "builtin"], [7, ai7, "worker"], [6, ai6, "builtin"]]) {
    describe(`version ${version}, ${agent}`, () => {
      test("a steer is answered below it, and no text is lost or doubled", async () => {
        const writing = hold();
        const { chat, session } = await begin(ai, agent, [["list_files", {}]], ["One ", writing.here, "two."], ["In French."]);
        const first = chat.sendMessage({ text: "Count." });
        await chat.shows("assistant: list_files:output-available One ");
        const second = chat.sendMessage({ text: "French!" });
        await accepted(session, "French!");
        writing.release();
        await Promise.all([first, second]);
        await chat.has("user: Count.", "assistant: list_files:output-available One two.", "user: French!", "assistant: In French.");
      });

      test("approvals continue one reply, and hide the calls behind them", async () => {
        const { chat } = await begin(ai, agent, ["Sure.", command, ["list_files", {}], command], ["Done."]);
        await chat.sendMessage({ text: "Refund." });
        await chat.has("user: Refund.", "assistant: Sure. run_command:approval-requested");
        assert.deepEqual(chat.part("approval-requested").input, command[1]);
        await chat.addToolApprovalResponse({ id: chat.part("approval-requested").approval.id, approved: true });
        const ran = "assistant: Sure. run_command:output-available list_files:output-available";
        await chat.shows(`${ran} run_command:approval-requested`, { ready: true });
        assert.equal(chat.messages[1].parts[2].output, "", "an output needs the scope inspect");
        await chat.addToolApprovalResponse({ id: chat.part("approval-requested").approval.id, approved: false, reason: "Once is enough." });
        await chat.shows(`${ran} run_command:output-denied Done.`, { ready: true });
        await chat.has("user: Refund.", `${ran} run_command:output-denied Done.`);
        assert.match(script.requests.at(-1), /Once is enough/);
      });

      test("a question and a form are answered by addToolOutput", async () => {
        const schema = { type: "object", properties: { seats: { type: "integer" } }, required: ["seats"] };
        const { chat } = await begin(ai, agent, [["ask_human", { question: "Where to?" }]], [["request_user_input", { title: "Seats", schema }]], ["Booked."]);
        await chat.sendMessage({ text: "Book." });
        await chat.has("user: Book.", "assistant: ask_human:input-available");
        assert.equal(chat.part("input-available").input.text, "Where to?");
        await chat.addToolOutput({ toolCallId: chat.part("input-available").toolCallId, output: "Lisbon" });
        await chat.shows("assistant: ask_human:output-available request_user_input:input-available", { ready: true });
        assert.deepEqual(chat.part("input-available").input.schema, schema);
        await chat.addToolOutput({ toolCallId: chat.part("input-available").toolCallId, output: { seats: 271 } });
        const reply = "assistant: ask_human:output-available request_user_input:output-available Booked.";
        await chat.shows(reply, { ready: true });
        await chat.has("user: Book.", reply);
        assert.match(script.requests.at(-1), /Lisbon.*271/);
      });

      test("stop() only hangs up, and a page that loads meanwhile gets the whole reply", async () => {
        const writing = hold();
        const { chat, open } = await begin(ai, agent, ["Let me look.", ["list_files", {}]], ["One ", writing.here, "two."]);
        const sending = chat.sendMessage({ text: "Count." });
        await chat.shows("assistant: Let me look. list_files:output-available One ");
        await Promise.all([chat.stop(), sending]);
        const reloaded = await open({ loads: true });
        const resuming = reloaded.resumeStream();
        await reloaded.shows("assistant: Let me look. list_files:output-available One ");
        writing.release();
        await resuming;
        await reloaded.resumeStream();
        await reloaded.has("user: Count.", "assistant: Let me look. list_files:output-available One two.");
        assert.equal(reloaded.messages[1].id, chat.messages[1].id);
      });

      test("regenerating and editing rewind, again and again", async () => {
        const { chat } = await begin(ai, agent, ["Hi."], ["Red."], ["Green."], ["Pear."], ["Plum."], ["Bye."]);
        await chat.sendMessage({ text: "Hello." });
        await chat.sendMessage({ text: "A colour?" });
        await chat.regenerate();
        await chat.has("user: Hello.", "assistant: Hi.", "user: A colour?", "assistant: Green.");
        await chat.sendMessage({ text: "A fruit?", messageId: chat.messages[2].id });
        await chat.regenerate();
        await chat.sendMessage({ text: "Thanks." });
        await chat.has("user: Hello.", "assistant: Hi.", "user: A fruit?", "assistant: Plum.", "user: Thanks.", "assistant: Bye.");
        assert.doesNotMatch(script.requests.at(-1), /colour|Red|Green|Pear/);
      });

      test("an interrupt ends the reply, and the stream of a steer that it holds", async () => {
        const { chat, session } = await begin(ai, agent, ["One ", hold().here]);
        const first = chat.sendMessage({ text: "Count." });
        await chat.shows("assistant: One ");
        const second = chat.sendMessage({ text: "Faster." });
        await accepted(session, "Faster.");
        await session.interrupt();
        await Promise.all([first, second]);
        assert.ifError(chat.error);
        assert.match(chat.lines().join("\n"), /^user: Count.\nassistant: One {2}data-notice\(.*stopped.*\)\nuser: Faster.$/i);
      });
    });
  }

  test("two steers that are read together get one reply", async () => {
    const writing = hold();
    const { chat, session } = await begin(ai7, "builtin", ["One.", writing.here], ["Both."]);
    const sends = [chat.sendMessage({ text: "Count." })];
    await chat.shows("assistant: One.");
    for (const text of ["A.", "B."]) {
      sends.push(chat.sendMessage({ text }));
      await accepted(session, text);
    }
    writing.release();
    await Promise.all(sends);
    await chat.has("user: Count.", "assistant: One.", "user: A.", "user: B.", "assistant: Both.");
  });

  test("another person's steer shows inside the reply, and is not the page's to rewind", async () => {
    const writing = hold();
    const { chat, session } = await begin(ai7, "builtin", ["One.", writing.here], ["Un."]);
    const sending = chat.sendMessage({ text: "Count." });
    await chat.shows("assistant: One.");
    await session.send({ text: "French!", mode: "steer", sender: "bo" });
    writing.release();
    await sending;
    await chat.has("user: Count.", "assistant: One. data-message(French!) Un.");
    await chat.regenerate();
    assert.equal(JSON.parse(chat.error.message).code, "forbidden");
  });

  for (const [isPosted, status] of [[true, "completed"], [false, "skipped"]]) {
    test(`an approval whose history ${isPosted ? "has" : "lacks"} another's steer leaves the call ${status}`, async () => {
      const { chat, session } = await begin(ai7, "builtin", [command], ["Noted."]);
      await chat.sendMessage({ text: "Refund." });
      const { id } = await session.send({ text: "Careful.", mode: "steer", sender: "bo" });
      if (isPosted) chat.messages = chat.messages.toSpliced(1, 0, { id, role: "user", parts: [{ type: "text", text: "Careful." }] });
      await chat.addToolApprovalResponse({ id: chat.part("approval-requested").approval.id, approved: true });
      await chat.shows(`assistant: run_command:output-${isPosted ? "available" : "error"} data-message(Careful.) Noted.`, { ready: true });
      assert.equal((await session.turn(1)).calls[0].status, status);
    });
  }

  test("a steer behind an approval keeps its stream, and is answered below it", async () => {
    const { chat, session } = await begin(ai7, "builtin", [command], ["Mailed too."]);
    await chat.sendMessage({ text: "Refund." });
    const steering = chat.sendMessage({ text: "And mail me." });
    await accepted(session, "And mail me.");
    await chat.addToolApprovalResponse({ id: chat.part("approval-requested").approval.id, approved: true });
    await Promise.all([chat.sendMessage(), steering]);
    await chat.has("user: Refund.", "assistant: run_command:output-available", "user: And mail me.", "assistant: Mailed too.");
  });

  test("a subagent's approval is posted while its delegation runs", async () => {
    const { chat } = await begin(ai7, "builtin", [["delegate", { task: "Refund." }]], [command], ["It ran."], ["Done."]);
    await chat.sendMessage({ text: "Have it done." });
    await chat.has("user: Have it done.", "assistant: delegate:input-available run_command:approval-requested");
    await chat.addToolApprovalResponse({ id: chat.part("approval-requested").approval.id, approved: true });
    await chat.shows("assistant: delegate:output-available run_command:output-available Done.", { ready: true });
  });

  test("an approval that was answered elsewhere shows what came of it", async () => {
    const { chat, session } = await begin(ai7, "builtin", [command], ["Not done."]);
    await chat.sendMessage({ text: "Refund." });
    const { id } = chat.part("approval-requested").approval;
    await session.answer(id, { approve: false });
    await eventOf(session, { type: "turn.ended" });
    await chat.addToolApprovalResponse({ id, approved: true });
    await chat.shows("assistant: run_command:output-denied Not done.", { ready: true });
  });

  test("text that was streamed and not kept leaves the page", async () => {
    const writing = hold();
    const { chat, session } = await begin(ai7, "external");
    const sending = chat.sendMessage({ text: "Tell me." });
    await accepted(session, "Tell me.");
    const model = async ({ emit }) => {
      emit("A secret");
      await writing.here();
      return { text: "I cannot say." };
    };
    const running = session.run(async (turn) => {
      for await (const step of turn) await step.request(model);
    });
    await chat.shows("assistant: A secret");
    writing.release();
    await Promise.all([sending, running]);
    await chat.has("user: Tell me.", "assistant: I cannot say.");
  });

  test("a failed turn is an error, and regenerating it keeps the message's file", async () => {
    const { chat, open } = await begin(ai7, "builtin", [new Error("no credit")], ["Read."]);
    await chat.sendMessage({ text: "Read it.", files: [{ type: "file", mediaType: "text/plain", filename: "a.txt", url: `data:text/plain;base64,${btoa("marzipan")}` }] });
    assert.match(chat.error.message, /failed/);
    const reloaded = await open({ loads: true });
    await reloaded.regenerate();
    await reloaded.has("user: data-file() Read it.", "assistant: Read.");
    assert.match(script.requests.at(-1), /marzipan/);
  });

  test("a refused message is an error once, and does not block the next", async () => {
    const { chat } = await begin(ai7, "builtin", ["Hi."]);
    await chat.sendMessage({ files: [{ type: "file", mediaType: "image/png", url: "https://example.invalid/a.png" }] });
    assert.match(chat.error.message, /data URL/);
    await chat.sendMessage({ text: "Hello." });
    assert.deepEqual([chat.error, chat.lines().at(-1)], [undefined, "assistant: Hi."]);
  });

  test("a refused answer is an error once, and does not fail the next message", async () => {
    const { open, session } = await begin(ai7, "builtin", [command], ["Noted."]);
    const chat = await open({ scopes: ["read", "send"], sendAutomaticallyWhen: undefined });
    await chat.sendMessage({ text: "Refund." });
    const { id } = chat.part("approval-requested").approval;
    await chat.addToolApprovalResponse({ id, approved: true });
    await chat.sendMessage();
    assert.equal(JSON.parse(chat.error.message).code, "forbidden");
    const sending = chat.sendMessage({ text: "Please." });
    await accepted(session, "Please.");
    await session.answer(id, { approve: false });
    await sending;
    assert.deepEqual([chat.error, chat.lines().at(-1), (await session.turn(1)).calls[0].status], [undefined, "assistant: Noted.", "denied"]);
  });

  test("an edit may swap a file or keep a loaded one, and a repeat of it runs nothing", async () => {
    const { chat, open } = await begin(ai7, "builtin", ["One."], ["Two."], ["Three."]);
    const files = (text) => [{ type: "file", mediaType: "text/plain", filename: "a.txt", url: `data:text/plain;base64,${btoa(text)}` }];
    await chat.sendMessage({ text: "Read it.", files: files("marzipan") });
    const edit = { text: "Read it.", files: files("\xef\xbb\xbfnougat"), messageId: chat.messages[0].id };
    await chat.sendMessage(edit);
    await chat.sendMessage(edit);
    assert.deepEqual([chat.lines().at(-1), script.requests.length], ["assistant: Two.", 2]);
    const reloaded = await open({ loads: true });
    const [{ id, parts }] = reloaded.messages;
    await reloaded.sendMessage({ parts: [parts[0], { type: "text", text: "Sum it up." }], messageId: id });
    await reloaded.has("user: data-file() Sum it up.", "assistant: Three.");
    assert.match(script.requests.at(-1), /nougat/);
  });

  test("trying a request again rewinds nothing, even after a later turn", async () => {
    const { chat, open, session } = await begin(ai7, "builtin", ["Refunded."], ["The bank agrees."]);
    await chat.sendMessage({ text: "Refund." });
    await session.wait((await session.send({ text: "Settled.", mode: "notify" })).id);
    const cutOff = await open({ messages: structuredClone(chat.messages.slice(0, 1)) });
    await cutOff.sendMessage();
    assert.ifError(cutOff.error);
    assert.deepEqual(cutOff.lines(), ["user: Refund.", "assistant: Refunded."]);
    assert.equal(script.requests.length, 2);
  });

  test("a page that outlives its session does not have the old messages carried out again", async () => {
    const { chat, session } = await begin(ai7, "builtin", ["Refunded."]);
    await chat.sendMessage({ text: "Refund." });
    await session.delete();
    await chat.sendMessage({ text: "Thanks." });
    assert.match(chat.error.message, /deleted session/);
    await assert.rejects(session.info(), { code: "not_found" });
  });

  test("each act needs its scope, and the chat's id must be inside the prefix", async () => {
    const { chat, open, session } = await begin(ai7, "builtin", [command]);
    await chat.sendMessage({ text: "Refund." });
    const refusal = async (options, act) => {
      const page = await open({ messages: structuredClone(chat.messages), sendAutomaticallyWhen: undefined, ...options });
      await act(page);
      return JSON.parse(page.error.message).code;
    };
    const approve = async (page) => {
      await page.addToolApprovalResponse({ id: page.part("approval-requested").approval.id, approved: true });
      await page.sendMessage();
    };
    const { seq } = await session.info();
    assert.equal(await refusal({ prefix: "other:" }, approve), "not_found");
    assert.equal(await refusal({ scopes: ["read", "send", "answer"] }, approve), "forbidden");
    assert.equal(await refusal({ scopes: ["read", "approve"] }, (page) => page.sendMessage({ text: "Hi." })), "forbidden");
    assert.equal(await refusal({ scopes: ["read", "approve"] }, (page) => page.regenerate()), "forbidden");
    assert.equal(await refusal({ name: "bo" }, (page) => page.sendMessage({ text: "Mine.", messageId: page.messages[0].id })), "forbidden");
    assert.equal((await session.info()).seq, seq);
  });

  test("a stream that the server cuts short is an error, and not a whole reply", async () => {
    const { open, session } = await begin(ai7, "builtin", ["One ", hold().here]);
    const chat = await open({ name: "cy" });
    const sending = chat.sendMessage({ text: "Count." });
    await chat.shows("assistant: One ");
    await owner.revokeTokens({ name: "cy" });
    await sending;
    assert.match(chat.error.message, /resume the stream/);
    await session.interrupt();
  });
});
