import { resolve } from "node:path";
import { expect, test } from "@playwright/test";
import { Console } from "../tests/support/console";
import { Server } from "../tests/support/server";

const orchard = {
  "README.md": "# Orchard\n\nTracks each harvest from the tree to the crate.\n",
  "go.mod": "module orchard\n",
  "harvest.go": "package orchard\n\n// TODO: weigh crates after the migration to grams.\n",
  "db/002_grams.sql": "-- This migration stores weights in grams.\nUPDATE crates SET weight = weight * 1000;\n",
};

test.use({ viewport: { width: 1360, height: 900 }, deviceScaleFactor: 1.5, reducedMotion: "reduce" });

test("write docs/console.png", async ({ page }) => {
  const server = new Server([]);
  for (const [name, content] of Object.entries(orchard)) server.write(name, content);
  await server.start();
  try {
    await server.api("PUT", "notes", { title: "Draft the release notes" });
    await server.api("PUT", "review", { title: "Review the orchard service" });
    const ui = new Console(page);
    await page.goto(`${server.link}&session=review`);
    const send = (mode: string, text: string) => server.api("POST", "review/messages", { mode, text });
    await send("followup", "Review this project before Friday's release.");
    await expect(ui.conversation).toContainText("scripted");
    const { id } = await send("steer", "Focus on the migration.");
    await server.api("GET", `review/messages/${id}?wait=delivered`);
    await send("steer", "Read db/002_grams.sql too.");
    await send("inject", "The crates table has 4 million rows.");
    await send("followup", "Then list the open TODOs.");
    await page.waitForFunction(() => document.body.textContent?.includes("I will search"));

    await server.frozen(async () => {
      await expect(ui.pending, "the step ended too soon; try again").toHaveCount(3);
      for (const secret of [server.token, server.workspace]) await expect(page.locator("body")).not.toContainText(secret);
      await page.screenshot({ path: resolve(import.meta.dirname, "../../../../docs/console.png") });
    });
  } finally {
    await server.remove();
  }
});
