import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { delimiter, resolve } from "node:path";
import { test } from "node:test";
import { chromium } from "playwright-core";
import { aborted } from "./support/hold.js";
import { startServer } from "./support/server.js";

const executablePath = process.env.PATH.split(delimiter)
  .map((folder) => resolve(folder, process.env.CHROMIUM || "chromium"))
  .find(existsSync);
const skip = !executablePath && !process.env.CI && "install Chromium, or set CHROMIUM to its path";

const html = `<script type="importmap">{"imports": {"eventsource-parser": "/node_modules/eventsource-parser/dist/index.js"}}</script>`;

test("a page from another origin sends, follows events, stops and reads errors", { skip }, async (t) => {
  assert.ok(executablePath, "install Chromium, or set CHROMIUM to its path");
  const site = createServer(({ url }, response) => {
    if (url.endsWith(".js")) response.writeHead(200, { "Content-Type": "text/javascript" }).end(readFileSync(new URL(`..${url}`, import.meta.url)));
    else response.writeHead(200, { "Content-Type": "text/html" }).end(html);
  });
  await once(site.listen(0, "127.0.0.1"), "listening");
  t.after(() => site.close().closeAllConnections());
  const origin = `http://127.0.0.1:${site.address().port}`;
  const server = await startServer("--cors-origin", origin);
  t.after(server.close);
  const args = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"];
  const browser = await chromium.launch({ executablePath, args });
  t.after(() => browser.close());
  const page = await browser.newPage();
  await page.goto(origin, { timeout: 0 });

  // The reply lasts until it is stopped, however late the page is.
  const model = ({ emit, signal }) => {
    emit("Hi");
    return aborted(signal);
  };
  await server.client().session("web:1").configure({ agent: "external" });
  const shutdown = new AbortController();
  const loop = async (turn) => {
    for await (const step of turn) await step.request(model);
  };
  const serving = server.client().serve(loop, { signal: shutdown.signal });
  t.after(() => shutdown.abort());

  const { token } = await server.client().createToken({ name: "ana", prefix: "web:", scopes: ["read", "send", "control"] });
  const seen = await page.evaluate(async (options) => {
    const { Client, SteerwayError } = await import("/dist/index.js");
    const session = new Client(options).session("web:1");
    const { id } = await session.send("Hello.");
    const types = [];
    for await (const event of session.events()) {
      types.push(event.type);
      if (event.type === "delta") break;
    }
    const report = await session.interrupt();
    const { state, sender } = await session.wait(id);
    const error = await session.edit(id, { text: "Too late." }).catch((error) => error);
    return [types[0], types.at(-1), report.outcome, state, sender, error instanceof SteerwayError, error.code];
  }, { url: server.url, token });
  shutdown.abort();
  await serving;

  assert.deepEqual(seen, ["session.created", "delta", "interrupted", "unanswered", "ana", true, "not_pending"]);
});
