import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";

/** Builds the commands once, with the bundle that is in dist now. STEERWAY_BIN may name a steerway that is built already. */
export default function build() {
  const folder = mkdtempSync(join(tmpdir(), "steerway-build-"));
  process.env.STEERWAY_BINARIES = folder;
  const packages = ["../testdata/mounted"];
  if (process.env.STEERWAY_BIN) symlinkSync(resolve(process.env.STEERWAY_BIN), join(folder, "steerway"));
  else packages.push("github.com/steerway/steerway/cmd/steerway");
  // Debug information would take most of the linker's time.
  execFileSync("go", ["build", "-ldflags=-w", "-o", folder, ...packages], { cwd: import.meta.dirname, stdio: "inherit" });
  return () => rmSync(folder, { recursive: true });
}
