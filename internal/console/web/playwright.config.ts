import { existsSync } from "node:fs";
import { delimiter, resolve } from "node:path";
import { defineConfig } from "@playwright/test";

/** The headless shell is Chromium without the browser's own windows, and takes little over half the processor time. */
function findChromium(): string {
  const names = process.env.CHROMIUM ? [process.env.CHROMIUM] : ["chromium-headless-shell", "chromium"];
  const folders = (process.env.PATH ?? "").split(delimiter);
  const found = names.flatMap((name) => folders.map((folder) => resolve(folder, name))).find((path) => existsSync(path));
  if (!found) throw new Error(`cannot find ${names.join(" or ")}; install Chromium, or set CHROMIUM to its path`);
  return found;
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
