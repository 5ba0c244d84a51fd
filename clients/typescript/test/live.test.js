// What useSession makes of a real server's view. React itself is tested in examples/react.
import assert from "node:assert/strict";
import { test } from "node:test";
import { applyUpdates, empty } from "../dist/react/live.js";
import { hold } from "./support/hold.js";
import { startServer } from "./support/server.js";

test("a call's output is not joined across what a reader has missed", async (t) => {
  const server = await startServer();
  t.after(server.close);
  const session = server.session();
  await session.configure({ agent: "external" });
  const [begun, written] = [hold(), hold()];
  const tool = async ({ emit }) => {
    emit("payments: ");
    await begun.here();
    // The server keeps bytes and the hook characters, so only wide ones leave room for what came before the gap.
    emit(`FAILED\n${"█".repeat(90_000)}END`);
    await written.here();
  };
  const loop = async (turn) => {
    for await (const step of turn) {
      await step.request(({ history }) => (history.at(-1).role === "tool" ? { text: "Done." } : { calls: [{ tool: "test" }] }));
      await step.run(tool);
    }
  };
  const running = session.run(loop, { message: "Go." });
  const readTo = async (end, { live, after } = { live: empty }) => {
    for await (const { updates, cursor } of session.view({ after })) {
      live = applyUpdates(live, updates);
      const output = live.items.find(({ type }) => type === "call")?.output;
      if (output?.endsWith(end)) return { live, after: cursor, output };
    }
  };

  const early = await readTo("payments: ");
  begun.release();
  await readTo("END");
  const { output } = await readTo("END", early);
  written.release();
  await running;
  assert.equal(output.replace(/█+/, "█"), "█END");
});
