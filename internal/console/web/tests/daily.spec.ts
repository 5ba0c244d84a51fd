import { button, expect, test, textbox } from "./support/fixtures";

test("a double click does not approve the command that comes next", async ({ page, ui, model, step }) => {
  const approval = ui.region("Approval");
  step.call(["run_command", { command: "echo seen" }], ["run_command", { command: "echo next" }]);
  await button(approval, "Approve").click();
  await expect(approval).toContainText("echo next");
  await expect(button(approval, "Approve")).toBeEnabled();
  await button(approval, "Approve").hover();
  const answers: unknown[] = [];
  page.on("request", (request) => request.url().endsWith("/answer") && answers.push(request.postDataJSON().approve));
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  await button(approval, "Deny").click();
  expect((await model.next()).result).toContain("[denied]");
  expect(answers).toEqual([false]);
});

test("Enter denies with a reason, and decides nothing without one", async ({ ui, model, step }) => {
  const reason = textbox(ui.region("Approval"), "Reason");
  step.call(["run_command", { command: "echo hello" }]);
  await reason.press("Enter");
  await reason.fill("Not now");
  await reason.press("Enter");
  expect((await model.next()).result).toMatch(/denied.*Not now/);
});

test("a command shows the end of its output, as a terminal would leave it", async ({ ui, model, server, step }) => {
  server.write("log", `${"a line\n".repeat(200)}\x1b[31mFAIL\x1b[0m\r\n10%\r\x1b[K100%\r`);
  step.call(["run_command", { command: "cat log; exit 1" }]);
  await ui.button("Approve").click();
  await model.next();
  await ui.page.reload();
  const output = ui.calls.locator(".output");
  await expect.poll(() => output.textContent()).toContain("a line\nFAIL\n100%\n");
  await expect.poll(() => output.evaluate((box) => box.scrollHeight - box.scrollTop - box.clientHeight)).toBeLessThan(2);
  await expect(ui.calls).not.toContainText("[failed]");
});

test("an answer stays in view", async ({ ui, model, step }) => {
  step.call(["ask_human", { question: "Which licence?" }]);
  await textbox(ui.page, "Answer").fill("MIT");
  await ui.button("Send answer").click();
  await model.next();
  await expect(ui.conversation.locator(".trace").getByText("MIT")).toBeVisible();
});

test("a message that was just sent is in view with its controls, however long it and the queue are", async ({ ui, step }) => {
  step.say("Working");
  for (const text of ["one", "two", "three", "four"]) await ui.send(text, "Alt+Enter");
  await ui.send(`The log:\n${"a line\n".repeat(150)}`, "Alt+Enter");
  await expect(ui.bubble("The log:")).toBeInViewport({ ratio: 0.95 });
  await ui.send("Look out");
  await expect(ui.bubble("Look out")).toBeInViewport({ ratio: 0.95 });
});

test("a long title leaves room for the session's id", async ({ page, ui }) => {
  await ui.send("Build a ledger that totals expenses by category. ".repeat(4));
  const id = page.locator("header").getByText(`default · ${await ui.session()}`);
  await expect(page.locator("header")).toContainText("Build a ledger");
  expect(await id.evaluate((label) => label.scrollWidth - label.clientWidth)).toBe(0);
});
