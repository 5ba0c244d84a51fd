// An editor made of the protocol's own client. It runs the command in its
// arguments, takes a test's orders on standard input, and reports on standard
// output what the client has parsed. Each is one line of JSON.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { Readable, Writable } from "node:stream";
import { client, methods, ndJsonStream } from "@agentclientprotocol/sdk";

const report = (line) => process.stdout.write(`${JSON.stringify(line)}\n`);
const fault = (...words) => report({ fault: JSON.stringify(words) });
// This is how the client says that a message does not fit the schema.
console.error = fault;

const [command, ...args] = process.argv.slice(2);
const agent = spawn(command, args, { stdio: ["pipe", "pipe", "inherit"] });
const closed = once(agent, "close");
createInterface({ input: agent.stdout }).on("line", (line) => {
  if (!line.startsWith('{"jsonrpc":"2.0"')) fault("not protocol", line);
});

const dialogs = [];
const openDialog = ({ params, signal }) =>
  new Promise((resolve) => {
    const dialog = dialogs.push(resolve);
    signal.addEventListener("abort", () => report({ withdrawn: dialog }));
    report({ dialog, params });
  });

const stream = ndJsonStream(Writable.toWeb(agent.stdin), Readable.toWeb(agent.stdout));
await client({ name: "editor" })
  .onNotification(methods.client.session.update, ({ params }) => report({ update: params.update }))
  .onRequest(methods.client.session.requestPermission, openDialog)
  .onRequest(methods.client.elicitation.create, openDialog)
  .connectWith(stream, async (peer) => {
    for await (const line of createInterface({ input: process.stdin })) {
      const { id, method, params, dialog, signal } = JSON.parse(line);
      if (signal) agent.kill(signal);
      else if (dialog) dialogs[dialog - 1](params);
      else if (!id) peer.notify(method, params);
      else {
        // Updates that came first are still on their way to their handler.
        const settle = (outcome) => setImmediate(report, { id, ...outcome });
        peer.request(method, params).then(
          (result) => settle({ result }),
          ({ code, message }) => settle({ error: { code, message } }),
        );
      }
    }
    agent.stdin.end();
    await closed;
  })
  .catch((error) => agent.stdout.readable && fault(error.message));
const [status] = await closed;
process.exit(status ?? 128);
