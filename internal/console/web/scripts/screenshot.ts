import { resolve } from "node:path";
import { expect, test } from "../tests/support/fixtures";

test.use({ viewport: { width: 1360, height: 900 }, deviceScaleFactor: 1.5, reducedMotion: "reduce" });

test("write docs/console.png", async ({ page, ui, model, server }) => {
  server.write("db/002_grams.sql", "UPDATE crates SET weight = weight * 1000;\n");
  await server.api("PUT", "notes", { title: "Draft the release notes" });
  await server.api("POST", "tests/messages", { text: "Fix the flaky test" });
  (await model.next()).call(["run_command", { command: "go test ./..." }]);

  await server.api("PUT", "review", { title: "Review the orchard service" });
  await page.goto(`${server.origin}/#session=review`);
  const send = (mode: string, text: string) => server.api("POST", "review/messages", { mode, text });
  await send("followup", "Review this project before Friday's release.");
  const first = await model.next();
  await send("steer", "Focus on the migration.");
  first.call(["list_files", { path: "db" }]);
  (await model.next()).say("The migration first, then. There is one, and it turns the weights of crates into grams. I will read");
  await send("steer", "Check that it can be undone.");
  await send("inject", "The crates table has 4 million rows.");
  await send("followup", "Then list the open TODOs.");

  await expect(ui.conversation).toContainText("I will read");
  await expect(ui.pending).toHaveCount(3);
  await expect(ui.sessions).toContainText(/Waiting for you.*Running/);
  for (const secret of [server.token, server.workspace]) await expect(page.locator("body")).not.toContainText(secret);
  await page.screenshot({ path: resolve(import.meta.dirname, "../../../../docs/console.png") });
});
