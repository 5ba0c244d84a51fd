import { execFile, execFileSync } from "node:child_process";
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { promisify } from "node:util";

// Debian keeps the server's programs off the PATH.
const debian = "/usr/lib/postgresql";
const folders = [...(existsSync(debian) ? readdirSync(debian).map((version) => join(debian, version, "bin")) : []), ...process.env.PATH.split(delimiter)];
const programs = folders.find((folder) => existsSync(join(folder, "initdb")));

/** Why a test that needs PostgreSQL is skipped, or false. In CI it fails instead. */
export const noPostgres = !programs && !process.env.CI && "install PostgreSQL";

/** Runs an empty PostgreSQL on a socket of its own. */
export async function startPostgres() {
  if (!programs) throw new Error("install PostgreSQL");
  const folder = mkdtempSync(join(tmpdir(), "pg-"));
  const options = { cwd: folder, env: { PATH: "/usr/bin:/bin", LC_ALL: "C", PGDATA: join(folder, "data") } };
  // PostgreSQL refuses to run as root.
  if (process.getuid() === 0) {
    [options.uid, options.gid] = ["-u", "-g"].map((flag) => Number(execFileSync("id", [flag, "nobody"])));
    chownSync(folder, options.uid, options.gid);
  }
  const run = (program, ...args) => promisify(execFile)(join(programs, program), args, options);
  await run("initdb", "--username=postgres", "--auth=trust", "--no-sync", "--encoding=UTF8");
  await run("pg_ctl", "start", "--log", "log", "--options", `-c listen_addresses= -c unix_socket_directories='${folder}' -c fsync=off`);
  return {
    url: `postgres://postgres@/postgres?host=${folder}`,
    async close() {
      await run("pg_ctl", "stop", "--mode=immediate");
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
