import type { Locator, Page } from "@playwright/test";
import axe from "axe-core";
import { button, type Console, endless, expect, readNotes, releaseForm, test } from "./support/fixtures";
import type { Model } from "./support/model";

const long = "unbroken".repeat(30);

/** Brings up each kind of card in turn, and calls check on it. */
async function tour(ui: Console, model: Model, check: (scene: string) => Promise<void>) {
  await expect(ui.composer).toBeVisible();
  await check("a new session");
  await ui.send(`Review ${long}`);
  const step = await model.next();
  step.think("Where to begin?");
  step.say(`## Plan\n\n[A link](${new URL(ui.page.url()).origin}/) and \`${long}\`\n\n\`\`\`\n${long}\n\`\`\`\n\n|a|b|\n|-|-|\n|${long}|2|\n`);
  step.call(readNotes, ["edit_file", { path: "notes.txt", old: "apples", new: long }], endless);
  await expect(ui.region("Approval")).toBeVisible();
  await ui.send(`Steer ${long}`);
  await ui.sendWith("Queue", "A later task");
  await ui.sendWith("Add context", "A useful fact");
  await expect(ui.pending).toHaveCount(3);
  await check("an approval and pending messages");

  await button(ui.region("Approval"), "Deny").click();
  (await model.next()).call(["ask_human", { question: `Which ${long}?` }]);
  await expect(ui.region("Question")).toBeVisible();
  await check("a question");

  await button(ui.region("Question"), "Dismiss").click();
  (await model.next()).call(releaseForm);
  await expect(ui.region("Form")).toBeVisible();
  await button(ui.region("Form"), "Submit").click();
  await expect(ui.region("Form").getByRole("alert")).toBeVisible();
  await check("a form");

  await ui.button("Stop").click();
  await expect(button(ui.region("Stop report"), "Resume")).toBeVisible();
  await expect(ui.region("Form")).toHaveCount(0);
  await check("a stop report");

  await ui.button("Compact").click();
  (await model.nextSummary()).answer(`It read ${long}`);
  await ui.conversation.getByText("Summary", { exact: true }).click();
  await button(ui.message("Steer unbroken"), "Redact").click();
  await check("a summary, and a redaction to confirm");
}

test("axe finds nothing serious, in light or in dark", async ({ page, ui, model }) => {
  test.slow();
  await page.evaluate(axe.source);
  await tour(ui, model, async (scene) => {
    // The two schemes differ only in their colours.
    for (const [colorScheme, runOnly] of [["light"], ["dark", ["color-contrast", "link-in-text-block"]]] as const) {
      // Text that is still fading in would be measured at the wrong contrast.
      await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
      const options = { runOnly, preload: false, resultTypes: ["violations"] };
      const violations = await page.evaluate<axe.Result[]>(`axe.run(${JSON.stringify(options)}).then(({ violations }) => violations)`);
      const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
      expect.soft(serious.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.target} ${node.failureSummary}`)), `${scene}, ${colorScheme}`).toEqual([]);
    }
  });
});

test("nothing overflows a phone's width", async ({ page, ui, model }) => {
  await page.setViewportSize({ width: 360, height: 740 });
  await tour(ui, model, async (scene) => {
    for (const part of [page.locator("html"), ui.conversation]) {
      expect.soft(await part.evaluate((element) => element.scrollWidth - element.clientWidth), scene).toBe(0);
    }
    for (const name of ["Steer", "Queue", "Add context", "Stop"]) await expect.soft(ui.button(name), scene).toBeInViewport({ ratio: 0.99 });
    const spill = await ui.region("Turn").evaluate((picture) => picture.scrollHeight - picture.clientHeight);
    expect.soft(spill, scene).toBe(0);
  });
});

async function tabTo(page: Page, target: Locator) {
  await expect(target).toBeEnabled();
  for (let presses = 0; presses < 80; presses++) {
    if (await target.evaluate((element) => element === document.activeElement)) return;
    await page.keyboard.press("Shift+Tab");
  }
  throw new Error(`the Tab key never reaches ${target}`);
}

test("the keyboard alone sends, cancels, approves, stops and resumes", async ({ page, ui, model }) => {
  async function press(target: Locator, key: string, text = "") {
    await tabTo(page, target);
    await page.keyboard.type(text);
    await page.keyboard.press(key);
  }

  await press(ui.composer, "Enter", "Run the tests");
  (await model.next()).call(["run_command", { command: "true" }]);
  await press(button(ui.region("Approval"), "Approve"), "Enter");
  await model.next();
  await press(ui.composer, "Enter", "A slip");
  await press(button(ui.bubble("A slip"), "Cancel message"), "Space");
  await expect(ui.pending).toHaveCount(0);
  await press(ui.composer, "Alt+Enter", "Then lint");
  await expect(ui.pending).toHaveCount(1);
  await page.keyboard.press("Escape");
  // Until the turn has ended, Resume is another button, in the header.
  await press(button(ui.region("Stop report"), "Resume"), "Enter");
  expect((await model.next()).said).toEqual(["Run the tests", "Then lint"]);
});
