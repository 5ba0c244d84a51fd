import { execFileSync } from "node:child_process";
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

// Debian keeps the server's programs off the PATH.
const versions = "/usr/lib/postgresql";
const programs = existsSync(versions) ? join(versions, readdirSync(versions).at(-1) as string, "bin") : "";

/** Starts a private PostgreSQL, which listens only on a socket in a temporary folder. */
export function startPostgres() {
  const folder = mkdtempSync(join(tmpdir(), "steerway-pg-"));
  // PostgreSQL refuses to run as root.
  const [uid, gid] = process.getuid?.() === 0 ? ["-u", "-g"].map((flag) => Number(execFileSync("id", [flag, "postgres"]))) : [];
  if (uid !== undefined) chownSync(folder, uid, gid);
  const env = { PATH: process.env.PATH, LC_ALL: "C", PGDATA: join(folder, "data") };
  const run = (program: string, ...args: string[]) => execFileSync(join(programs, program), args, { uid, gid, env, cwd: folder });
  run("initdb", "--username=postgres", "--auth=trust", "--no-sync", "--encoding=UTF8");
  run("pg_ctl", "start", "--log", join(folder, "log"), "--options", `-c listen_addresses= -c unix_socket_directories='${folder}' -c fsync=off`);
  return {
    url: `postgres://postgres@/postgres?sslmode=disable&host=${encodeURIComponent(folder)}`,
    remove() {
      run("pg_ctl", "stop", "--mode=immediate");
      rmSync(folder, { recursive: true });
    },
  };
}
