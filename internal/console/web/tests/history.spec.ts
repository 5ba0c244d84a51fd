import { button, expect, readNotes, test } from "./support/fixtures";

test("a compaction between turns can be stopped, and ends in a folded summary", async ({ page, ui, model, step }) => {
  step.answer("Reviewed.");
  await expect(ui.conversation).toContainText("Turn 1 completed");
  await ui.button("Compact").click();
  await model.nextSummary();
  await expect(page.locator("header")).toContainText("Compacting");
  await expect(ui.button("Compact")).toBeDisabled();
  await page.keyboard.press("Escape");
  await expect(ui.conversation).toContainText("not compacted: it was stopped");

  await ui.button("Compact").click();
  (await model.nextSummary()).answer("The **apples** were <b>counted</b>.");
  const summary = ui.conversation.getByText("The apples were <b>counted</b>.");
  await expect(summary).toBeAttached();
  await expect(summary).toBeHidden();
  await ui.conversation.getByText("Summary", { exact: true }).click();
  await expect(summary).toBeVisible();
  await expect(ui.conversation).not.toContainText("is summarising");
  await expect(page.locator("header")).toContainText("Idle");
});

test("a compaction that is asked for in a turn waits for the step", async ({ ui, model, step }) => {
  await ui.button("Compact").click();
  await expect(ui.conversation).toContainText("A compaction was asked for");
  step.call(readNotes);
  (await model.nextSummary()).answer("Notes were read.");
  (await model.next()).answer("Reviewed.");
  await expect(ui.conversation).toContainText(/notes\.txt.*replaced by a summary.*Reviewed/s);
  await expect(ui.conversation).not.toContainText("A compaction was asked for");
});

test("an overflow is shown as the cause of a compaction, not as an error", async ({ ui, model, step }) => {
  step.answer("Many words. ".repeat(50));
  await expect(ui.conversation).toContainText("Turn 1 completed");
  await ui.send("Go on");
  (await model.next()).refuse(400, "context_length_exceeded");
  const summary = await model.nextSummary();
  await ui.send("Mind the pears");
  await expect(ui.bubble("pears")).toContainText("Waiting for the compaction");
  await expect(ui.region("Turn")).toContainText("waits for a compaction");
  summary.answer("In short.");
  (await model.next()).answer("It fits.");
  await expect(ui.conversation).toContainText(/outgrown.*replaced by a summary.*Mind the pears.*It fits/s);
  await expect(ui.conversation).not.toContainText("request failed");
});

test("a message is redacted only once that is confirmed", async ({ page, ui, model, step }) => {
  step.answer("Reviewed.");
  await expect(ui.conversation).toContainText("Turn 1 completed");
  const message = ui.message("Review the project");
  await button(message, "Redact").click();
  await expect(message).toContainText("cannot be undone");
  await page.keyboard.press("Enter");
  await expect(button(message, "Redact")).toBeFocused();
  await ui.send("Again");
  const second = await model.next();
  expect(second.said).toEqual(["Review the project", "Again"]);
  await expect(ui.message("Again")).toBeVisible();

  await button(message, "Redact").click();
  await button(message, "Redact for good").click();
  await expect(message).toContainText("the model no longer sees this");
  await expect(button(message, "Redact")).toHaveCount(0);
  second.call(readNotes);
  expect((await model.next()).said).toEqual(["Again"]);
  await page.reload();
  await expect(message).toContainText("Redacted");
});

test("the wait for a retry counts down, and a stop ends it", async ({ ui, model, step }) => {
  step.refuse(429, "slow down", { "Retry-After": "110" });
  const timer = ui.conversation.getByRole("timer");
  await expect(timer).toHaveText(/Retrying in 10\d s/);
  await ui.send("Mind the pears");
  await expect(ui.bubble("pears")).toContainText("Waiting for the next attempt");
  await ui.button("Stop").click();
  await expect(ui.region("Stop report")).toContainText("Turn 1 stopped");
  await expect(timer).toHaveCount(0);
  await ui.button("Resume").click();
  expect((await model.next()).said).toEqual(["Review the project", "Mind the pears"]);
});
