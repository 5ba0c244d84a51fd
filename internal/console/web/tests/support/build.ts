import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** Builds the command once, with the bundle that is in dist now. */
export default function build() {
  const folder = mkdtempSync(join(tmpdir(), "steerway-build-"));
  process.env.STEERWAY_BINARY = join(folder, "steerway");
  execFileSync("go", ["build", "-o", process.env.STEERWAY_BINARY, "github.com/steerway/steerway/cmd/steerway"], {
    cwd: import.meta.dirname,
    stdio: "inherit",
  });
  return () => rmSync(folder, { recursive: true });
}
