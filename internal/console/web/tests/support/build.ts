import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** Builds the commands once, with the bundle that is in dist now. */
export default function build() {
  const folder = mkdtempSync(join(tmpdir(), "steerway-build-"));
  process.env.STEERWAY_BINARIES = folder;
  execFileSync("go", ["build", "-o", folder, "github.com/steerway/steerway/cmd/steerway", "../testdata/mounted"], {
    cwd: import.meta.dirname,
    stdio: "inherit",
  });
  return () => rmSync(folder, { recursive: true });
}
