import { accessSync, constants } from "node:fs";
import { delimiter, resolve } from "node:path";
import { defineConfig } from "@playwright/test";

function findChromium(): string {
  const name = process.env.CHROMIUM || "chromium";
  for (const folder of (process.env.PATH ?? "").split(delimiter)) {
    try {
      accessSync(resolve(folder, name), constants.X_OK);
      return resolve(folder, name);
    } catch {
      // It may be in the next folder.
    }
  }
  throw new Error(`cannot find ${name}; install Chromium, or set CHROMIUM to its path`);
}

export default defineConfig({
  testDir: "tests",
  globalSetup: resolve(import.meta.dirname, "tests/support/build.ts"),
  forbidOnly: Boolean(process.env.CI),
  fullyParallel: true,
  workers: 2,
  reporter: "list",
  timeout: 60_000,
  expect: { timeout: 10_000 },
  use: {
    actionTimeout: 10_000,
    screenshot: "only-on-failure",
    launchOptions: {
      executablePath: findChromium(),
      args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"],
    },
  },
});
