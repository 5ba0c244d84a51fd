import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { copyFileSync, cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import manifest from "../package.json" with { type: "json" };
import lock from "../package-lock.json" with { type: "json" };
import { startServer, token } from "./support/server.js";

const root = fileURLToPath(new URL("..", import.meta.url));

// Without these, a new release of an indirect dependency could fail the test.
const lockedIn = (folder) =>
  Object.fromEntries(
    Object.entries(lock.packages)
      .filter(([path]) => path.startsWith(folder) && !path.slice(folder.length).includes("node_modules/"))
      .map(([path, { version }]) => [path.slice(folder.length), version]),
  );
const locked = lockedIn("node_modules/");
const versions = [locked, { ...locked, ...lockedIn("node_modules/ai-6/node_modules/"), ai: locked["ai-6"] }];

test("the tarball works in an empty folder: the client with no ai or an old one, then the example with ai 7 and 6", async (t) => {
  const folder = mkdtempSync(join(tmpdir(), "steerway-package-"));
  t.after(() => rmSync(folder, { recursive: true, force: true }));
  const server = await startServer();
  t.after(server.close);
  const env = { ...process.env, STEERWAY_URL: server.url, STEERWAY_TOKEN: token };
  const run = async (command, ...args) => (await promisify(execFile)(command, args, { cwd: folder, env })).stdout;
  const install = (...packages) => run("npm", "install", "--no-audit", "--no-fund", "--prefer-offline", "--save-exact", ...packages);

  // Before version 11, npm runs `prepare` in spite of --ignore-scripts, which would rewrite dist under the other tests.
  const source = join(folder, "source");
  cpSync(root, source, { recursive: true, filter: (path) => basename(path) !== "node_modules" });
  writeFileSync(join(source, "package.json"), JSON.stringify({ ...manifest, scripts: {} }));
  const tarball = (await run("npm", "pack", "--silent", source)).trim();
  rmSync(source, { recursive: true });

  const startOver = (overrides) => {
    for (const name of ["node_modules", "package-lock.json"]) rmSync(join(folder, name), { recursive: true, force: true });
    writeFileSync(join(folder, "package.json"), JSON.stringify({ type: "module", overrides }));
  };
  const loadClient = () => run("node", "--eval", 'import("steerway").then(({ Client }) => console.log(Client.name))');
  startOver({});
  await install(`./${tarball}`);
  assert.equal(await loadClient(), "Client\n");

  mkdirSync(join(folder, "old-ai"));
  writeFileSync(join(folder, "old-ai/package.json"), JSON.stringify({ name: "ai", version: "4.0.0" }));
  await install("--strict-peer-deps", "./old-ai");
  assert.equal(await loadClient(), "Client\n");

  for (const overrides of versions) {
    startOver(overrides);
    await install(`./${tarball}`, `ai@${overrides.ai}`, `zod@${overrides.zod}`);
    copyFileSync(join(folder, "node_modules/steerway/examples/deploy.js"), join(folder, "deploy.js"));
    assert.deepEqual((await run("node", "deploy.js")).trim().split("\n"), [
      'Approving deploy {"to":"staging"}',
      "test: completed",
      "deploy: skipped",
      "deploy: completed",
      "Deployed to staging.",
    ]);
  }
});
