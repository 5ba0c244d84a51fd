// The shop's backend. It serves the page, gives it a token, and runs the agent. The page talks to Steerway directly.
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { build } from "esbuild";
import { Client } from "steerway";
import { supportAgent } from "./agent.js";

const here = import.meta.dirname;

/** `pause` is awaited before each word that the agent writes. */
export async function start({ port, pause }) {
  const { outputFiles } = await build({ entryPoints: [join(here, "page/main.tsx")], bundle: true, minify: true, format: "esm", write: false, preserveSymlinks: true });
  const html = await readFile(join(here, "page/index.html"));
  const site = createServer();
  await once(site.listen(port, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${site.address().port}`;

  const steerway = await startSteerway(url);
  const client = new Client({ url: steerway.url, token: steerway.token });
  const shutdown = new AbortController();
  const serving = client.serve(supportAgent(pause), { agents: ["support"], signal: shutdown.signal });

  // A real shop takes the customer's name from its own sign-in.
  const grant = { name: "ana", prefix: "ana:", scopes: ["read", "send", "stop", "approve"], ttl: 8 * 3600 };
  site.on("request", async (request, response) => {
    const reply = (status, type, body) => response.writeHead(status, { "Content-Type": type, "Cache-Control": "no-store" }).end(body);
    if (request.url === "/main.js") return reply(200, "text/javascript", outputFiles[0].contents);
    if (request.url !== "/access") return reply(200, "text/html; charset=utf-8", html);
    try {
      const { token } = await client.createToken(grant);
      reply(200, "application/json", JSON.stringify({ url: steerway.url, token, prefix: grant.prefix }));
    } catch (error) {
      reply(502, "text/plain", error.message);
    }
  });

  async function close() {
    site.close().closeAllConnections();
    shutdown.abort();
    await serving;
    await steerway.close();
  }
  return { url, client, close };
}

/** In production Steerway is a service of its own. Here it is a child, whose data goes with it. */
async function startSteerway(origin) {
  const token = randomBytes(24).toString("hex");
  const data = await mkdtemp(join(tmpdir(), "steerway-react-"));
  const args = ["serve", "--addr", "127.0.0.1:0", "--data", data, "--config", join(here, "steerway.yaml"), "--cors-origin", origin];
  const child = spawn(process.env.STEERWAY_BIN ?? "steerway", args, { env: { STEERWAY_TOKEN: token, PATH: process.env.PATH } });
  const ended = once(child, "exit");
  const url = await new Promise((resolve, reject) => {
    let output = "";
    for (const stream of [child.stdout, child.stderr]) {
      stream.on("data", (chunk) => {
        output = (output + chunk).slice(-4096);
        const [, address] = output.match(/listening on (http:\/\/[\d.:]+)\D/) ?? [];
        if (address) resolve(address);
      });
    }
    ended.then(() => reject(new Error(`Steerway ended:\n${output}`)), reject);
  });
  async function close() {
    child.kill();
    await ended;
    await rm(data, { recursive: true, force: true });
  }
  return { url, token, close };
}
