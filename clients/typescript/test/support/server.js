import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Client } from "steerway";

export const token = "a-token-for-the-typescript-tests";
/** It is in the server's variable WEBHOOK_SECRET. */
export const webhookSecret = `whsec_${btoa("a".repeat(32))}`;

/** An open connection keeps its port from being given away while a server restarts, yet lets it listen there. */
async function reservePort() {
  const listener = createServer();
  await once(listener.listen(0, "127.0.0.1"), "listening");
  const { port } = listener.address();
  const near = connect(port, "127.0.0.1").unref();
  const [far] = await once(listener, "connection");
  far.unref();
  listener.close();
  return { port, free: () => near.end() };
}

/** Runs the real binary, on a free port and an empty data folder. Its leases outlast any test, however busy the machine. */
export async function startServer(...flags) {
  if (!process.env.STEERWAY_BIN) throw new Error('STEERWAY_BIN is not set; run "npm test", which builds the server');
  const folder = mkdtempSync(join(tmpdir(), "steerway-"));
  const { port, free } = await reservePort();
  let child;
  let sessions = 0;
  const server = {
    url: `http://127.0.0.1:${port}`,
    client: (options) => new Client({ url: server.url, token, ...options }),
    session: (options) => server.client(options).session(`s${++sessions}`),
    async start() {
      const args = ["serve", "--addr", new URL(server.url).host, "--data", join(folder, "data"), "--grace", "1s", "--lease", "10m", ...flags];
      child = spawn(process.env.STEERWAY_BIN, args, { cwd: folder, env: { STEERWAY_TOKEN: token, WEBHOOK_SECRET: webhookSecret } });
      await new Promise((resolve, reject) => {
        let output = "";
        for (const stream of [child.stdout, child.stderr]) {
          stream.on("data", (chunk) => {
            output += chunk;
            if (output.includes(`listening on ${server.url}`)) resolve();
          });
        }
        child.on("error", reject).on("exit", () => reject(new Error(`the server ended:\n${output}`)));
      });
    },
    async kill() {
      if (child.kill("SIGKILL")) await once(child, "exit");
    },
    async close() {
      await server.kill();
      free();
      rmSync(folder, { recursive: true, force: true });
    },
  };
  await server.start();
  return server;
}

/** Resolves with the session's first event that has all these fields. */
export async function eventOf(session, fields) {
  for await (const event of session.events()) {
    if (Object.entries(fields).every(([name, value]) => event[name] === value)) return event;
  }
}

export const statuses = (turn) => turn.calls.map((call) => `${call.tool} ${call.status}`);
