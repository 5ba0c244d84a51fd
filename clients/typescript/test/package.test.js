import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { copyFileSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import manifest from "../package.json" with { type: "json" };
import { startServer, token } from "./support/server.js";

const root = fileURLToPath(new URL("..", import.meta.url));

test("the tarball works in an empty folder: the client without ai, then the example", async (t) => {
  const folder = mkdtempSync(join(tmpdir(), "steerway-package-"));
  t.after(() => rmSync(folder, { recursive: true, force: true }));
  const server = await startServer();
  t.after(server.close);
  const env = { ...process.env, STEERWAY_URL: server.url, STEERWAY_TOKEN: token };
  const run = async (command, ...args) => (await promisify(execFile)(command, args, { cwd: folder, env })).stdout;
  const install = (...packages) => run("npm", "install", "--no-audit", "--no-fund", "--prefer-offline", ...packages);

  writeFileSync(join(folder, "package.json"), '{"type": "module"}');
  const tarball = (await run("npm", "pack", "--ignore-scripts", "--silent", root)).trim();
  await install(`./${tarball}`);
  assert.equal(await run("node", "--eval", 'import("steerway").then(({ Client }) => console.log(Client.name))'), "Client\n");

  await install(`ai@${manifest.devDependencies.ai}`, `zod@${manifest.devDependencies.zod}`);
  copyFileSync(join(folder, "node_modules/steerway/examples/deploy.js"), join(folder, "deploy.js"));
  assert.deepEqual((await run("node", "deploy.js")).trim().split("\n"), [
    'Approving deploy {"to":"staging"}',
    "test: completed",
    "deploy: skipped",
    "deploy: completed",
    "Deployed to staging.",
  ]);
});
