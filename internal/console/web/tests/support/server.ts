import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

// It has the characters that the printed link must encode.
const token = "open+sesame&more=#%";

/** The real command, with a data folder and a workspace of its own. */
export class Server {
  /** The console's link, as the command printed it. */
  link = "";
  readonly token = token;
  private readonly folder = mkdtempSync(join(tmpdir(), "steerway-"));
  readonly workspace = join(this.folder, "work");
  private process?: ChildProcess;

  constructor(
    private readonly flags: string[],
    private readonly command = "steerway",
  ) {
    mkdirSync(this.workspace);
  }

  get origin() {
    return new URL(this.link).origin;
  }

  write(name: string, content: string) {
    const path = join(this.workspace, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content);
  }

  /** Starts it, at the address that it had before, if any. */
  async start() {
    const addr = this.link ? new URL(this.link).host : "127.0.0.1:0";
    const args = ["serve", "--addr", addr, "--data", join(this.folder, "data"), ...this.flags];
    const child = spawn(join(process.env.STEERWAY_BINARIES as string, this.command), args, {
      cwd: this.workspace,
      env: { PATH: process.env.PATH, STEERWAY_TOKEN: token },
    });
    this.process = child;
    this.link = await new Promise((resolve, reject) => {
      let printed = "";
      child.stderr.on("data", (data) => {
        printed += data;
      });
      child.stdout.on("data", (data) => {
        printed += data;
        // The link on a line of its own, which need not hold the token.
        const link = printed.match(/^ *(http:[^\s#]+)\S*\n/m);
        if (link) resolve(`${link[1]}#token=${encodeURIComponent(token)}`);
      });
      child.on("error", reject).on("close", () => reject(new Error(`the server ended: ${printed}`)));
    });
  }

  async restartWith(config: string) {
    await this.kill("SIGTERM");
    writeFileSync(join(this.folder, "config.yaml"), config);
    this.flags.push("--config", join(this.folder, "config.yaml"));
    await this.start();
  }

  async kill(signal: NodeJS.Signals) {
    if (this.process?.kill(signal)) await once(this.process, "exit");
  }

  async remove() {
    await this.kill("SIGTERM");
    rmSync(this.folder, { recursive: true });
  }

  /** Makes a request under /v1/sessions/, as another client would. */
  api(method: string, path: string, body?: object) {
    return this.request(method, `sessions/${path}`, body);
  }

  /** Makes a token that reaches the sessions of the tenant acme. */
  async tokenFor(name: string, scopes: string[], ttl = 3600): Promise<string> {
    return (await this.request("POST", "tokens", { name, prefix: "acme:", scopes, ttl })).token;
  }

  async request(method: string, path: string, body?: object) {
    const response = await fetch(`${this.origin}/v1/${path}`, {
      method,
      headers: { Authorization: `Bearer ${token}` },
      body: JSON.stringify(body),
    });
    if (!response.ok) throw new Error(`${method} ${path}: ${await response.text()}`);
    return response.json();
  }
}
