import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { delimiter, resolve } from "node:path";
import { after, before, test } from "node:test";
import { chromium } from "playwright-core";
import { start } from "./backend.js";

let backend, browser, held;
before(async () => {
  const pause = ({ word, signal }) => word.trim() === held?.word && Promise.race([held.released, once(signal, "abort").then(() => signal.throwIfAborted())]);
  backend = await start({ port: 0, pause });
  const executablePath = process.env.PATH.split(delimiter)
    .map((folder) => resolve(folder, process.env.CHROMIUM || "chromium"))
    .find(existsSync);
  assert.ok(executablePath, "install Chromium, or set CHROMIUM to its path");
  browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"] });
});
after(async () => {
  await browser?.close();
  await backend?.close();
});

/** Makes the agent wait before it writes this word, until the function that is returned is called. */
function holdAt(word) {
  let release;
  held = { word, released: new Promise((resolve) => (release = resolve)) };
  return release;
}

/** The tabs that no test is using. A new one costs more than most tests do. */
const tabs = [];

async function open(t, path) {
  const page = tabs.pop() ?? (await browser.newPage());
  const errors = [];
  page.setDefaultTimeout(60_000);
  page.on("pageerror", (error) => errors.push(error.message));
  t.after(async () => {
    errors.push(...(await page.getByRole("alert").allTextContents()));
    await page.removeAllListeners("pageerror");
    tabs.push(page);
    assert.deepEqual(errors, []);
  });
  await page.goto(backend.url + path);
  const click = (name) => page.getByRole("button", { name, exact: true }).last().click();
  return {
    page,
    click,
    async say(text, button = "Send") {
      await page.getByLabel("Message").fill(text);
      await click(button);
    },
    /** Waits until the page's paragraphs are exactly these, each behind the kind of its bubble. */
    async shows(...want) {
      const lines = `[...document.querySelectorAll("li p")].map((p) => p.closest("li").className + ": " + p.textContent.trim())`;
      await page.waitForFunction(`JSON.stringify(${lines}) === ${JSON.stringify(JSON.stringify(want))}`).catch(async (error) => {
        assert.deepEqual(await page.evaluate(lines), want);
        throw error;
      });
    },
  };
}

const sessionOf = (page) => backend.client.session(`ana:${new URL(page.url()).hash.slice(1)}`);
const noted = (text) => [`user: ${text}`, `assistant: You wrote "${text}" and I have noted that. I can also find an order or refund one.`];
const begun = (text) => [`user: ${text}`, `assistant: You wrote "${text}" and I have`];

for (const [name, path, asking] of [["useChat", "/", "assistant"], ["the hook alone", "/plain", ""]]) {
  test(`${name}: a steer and a follow-up wait in bubbles, and one is cancelled`, async (t) => {
    const { say, shows, click } = await open(t, path);
    const release = holdAt("noted");
    await say("Hello");
    await shows(...begun("Hello"));
    await say("Oops", "Steer");
    await shows(...begun("Hello"), "pending: Oops");
    await click("Cancel");
    await shows(...begun("Hello"));
    await say("Hurry", "Steer");
    await shows(...begun("Hello"), "pending: Hurry");
    await say("Later", "Queue");
    await shows(...begun("Hello"), "pending: Hurry", "pending: Later");
    release();
    await shows(...noted("Hello"), ...noted("Hurry"), ...noted("Later"));
  });

  test(`${name}: an approval outlasts a reload, and runs its call`, async (t) => {
    const { page, say, shows, click } = await open(t, path);
    await say("Refund 7");
    const asked = ["user: Refund 7", "assistant: I can refund order 7, once you confirm it."];
    await shows(...asked, `${asking}: Run refund with {"order":"7"}?`);
    await page.reload();
    await click("Approve");
    await shows(...asked, "assistant: Order 7 is refunded. The money will be back on your card within three days.");
  });

  test(`${name}: a reload in the middle of a reply loses nothing, not even a pending steer`, async (t) => {
    const { page, say, shows } = await open(t, path);
    const release = holdAt("noted");
    await say("Hello");
    await shows(...begun("Hello"));
    await say("Hurry", "Steer");
    await shows(...begun("Hello"), "pending: Hurry");
    await page.reload();
    await shows(...begun("Hello"), "pending: Hurry");
    release();
    await shows(...noted("Hello"), ...noted("Hurry"));
  });

  test(`${name}: Stop ends the turn on the server`, async (t) => {
    const { page, say, shows, click } = await open(t, path);
    const release = holdAt("noted");
    await say("Hello");
    await shows(...begun("Hello"));
    await click("Stop");
    await page.getByText(/stopped/i).waitFor();
    assert.equal((await sessionOf(page).turn(1)).outcome, "interrupted");
    release();
    await say("Again");
    await shows(...begun("Hello"), ...noted("Again"));
  });
}

test("an edit and a regeneration replace the reply, in a second tab too", async (t) => {
  const { page, say, shows, click } = await open(t, "/");
  await say("Hello");
  await shows(...noted("Hello"));
  const other = await open(t, `/plain${new URL(page.url()).hash}`);
  await click("Edit");
  await say("Goodbye", "Save");
  await shows(...noted("Goodbye"));
  const release = holdAt("noted");
  await click("Regenerate");
  await shows(...begun("Goodbye"));
  release();
  await shows(...noted("Goodbye"));
  await other.shows(...noted("Goodbye"));
  await other.say("From here");
  await shows(...noted("Goodbye"), ...noted("From here"));
});

test("a steer that did not reach the server stays, as not sent, and a deleted conversation leaves the page", async (t) => {
  const { page, say, shows, click } = await open(t, "/");
  const release = holdAt("noted");
  await say("Hello");
  await shows(...begun("Hello"));
  await page.route("**/ai-sdk", (route) => route.abort(), { times: 1 });
  await say("Hurry", "Steer");
  await page.getByRole("alert").waitFor();
  release();
  await shows(...noted("Hello"), "unsent: Hurry");
  // No load may have the message before the delete.
  const deleted = Promise.withResolvers();
  await page.route("**/ai-sdk/*/messages", (route) => deleted.promise.then(() => route.continue()).catch(() => {}));
  await click("Send again");
  await shows(...noted("Hello"), ...noted("Hurry"));
  await page.getByRole("button", { name: "Regenerate" }).waitFor();
  await sessionOf(page).delete();
  deleted.resolve();
  await shows();
});

test("a refund that began and has no result is not shown as not done", async (t) => {
  const session = backend.client.session("ana:cut-off");
  const cutOff = async (turn) => {
    for await (const step of turn) {
      await step.request(() => ({ calls: [{ id: "r", tool: "refund", input: {} }] }));
      await step.run(() => session.interrupt().then(() => new Promise(() => {})));
    }
  };
  const { calls } = await session.run(cutOff, { message: "Refund 7" });
  assert.equal(calls[0].status, "unknown");
  const { page } = await open(t, "/plain");
  await page.goto(`${backend.url}/#cut-off`);
  assert.match(await page.getByText("refund:").textContent(), /may have had effects/);
});

test("a message that a hook rejects leaves a note, although the turn goes on", async (t) => {
  // Only a Go agent has hooks, so the test gives the view.
  const updates = [
    { seq: 10, message: { id: "a", mode: "steer", text: "My password is x", state: "rejected", reason: "it holds a secret", change: "rejected" } },
    { seq: 11, message: { id: "b", mode: "notify", from: "bank", state: "rejected", reason: "it is stale", change: "rejected" } },
    { seq: 12, message: { id: "c", mode: "steer", text: "Thanks", state: "delivered", change: "delivered" } },
  ];
  const { page, shows } = await open(t, "/plain");
  t.after(() => page.unrouteAll());
  await page.route("**/view?*", (route) => route.fulfill({ contentType: "text/event-stream", body: `data: ${JSON.stringify({ cursor: "12", from: 9, seq: 12, updates })}\n\n` }));
  await shows("user: Thanks");
  assert.deepEqual(await page.getByRole("listitem").allTextContents(), ["A message was rejected, so the agent never saw it: it holds a secret", "Thanks"]);
});

test("the page's token reaches only its customer's sessions", async (t) => {
  const { page, say } = await open(t, "/");
  const [request] = await Promise.all([page.waitForRequest((request) => request.url().endsWith("/ai-sdk") && request.method() === "POST"), say("Hello")]);
  const headers = { Authorization: await request.headerValue("Authorization") };
  const { name, prefix, scopes } = await (await fetch(new URL("/v1/tokens/self", request.url()), { headers })).json();
  assert.deepEqual([name, prefix, scopes.toSorted()], ["ana", "ana:", ["approve", "read", "send", "stop"]]);
});
