import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Locator } from "@playwright/test";
import { button, expect, readNotes, test, textbox } from "./support/fixtures";
import { cut, cutView, mend } from "./support/network";

const command = (command: string): [string, object] => ["run_command", { command }];

test("a second approval takes no button's place, and a click never lands on one that was not aimed at", async ({ page, ui, model, server, step }) => {
  const approval = ui.region("Approval");
  const approve = button(approval, "Approve");
  const session = await ui.session();
  step.call(["delegate", { task: "List the files" }], ["delegate", { task: "Tidy up" }]);
  const children = [await model.next(), await model.next()];
  const [lister, tidier] = ["List the files", "Tidy up"].map((task) => children.find((child) => child.texts("user").join().includes(task)));
  lister?.call(command("ls"));
  await expect(approval).toContainText("Asked by the subagent “List the files”");
  await expect(approve).toBeEnabled();
  await approve.hover();
  const place = await approve.boundingBox();
  // A scroller stops at whole pixels.
  const inPlace = { ...place, y: expect.closeTo(place?.y ?? 0, -0.4) };

  tidier?.call(command("rm notes.txt"));
  await server.api("POST", `${session}/messages`, { mode: "followup", text: "Afterwards" });
  await expect(approval).toContainText("1 more waiting");
  await expect(ui.pending).toHaveCount(1);
  await expect(approval.locator(".command")).toHaveText("ls");
  expect(await approve.boundingBox()).toEqual(inPlace);

  const { questions } = await server.api("GET", session);
  const { id } = questions.find((q: { input: { command: string } }) => q.input.command === "ls");
  await server.api("POST", `${session}/questions/${id}/answer`, { approve: true, sender: "ana", reason: "Harmless" });
  await expect(approval.locator(".command")).toHaveText("rm notes.txt");
  await expect(approve).toBeEnabled();
  expect(await approve.boundingBox()).toEqual(inPlace);
  await page.mouse.down();
  await page.mouse.up();
  await expect(page.getByRole("alert")).toContainText("nothing was done");

  await textbox(approval, "Reason").fill("Keep it");
  await button(approval, "Deny").click();
  await expect(ui.conversation.locator(".trace")).toHaveText([/approved by ana: Harmless.*ls.*List the files/, /denied: Keep it.*rm notes\.txt.*Tidy up/]);
  expect(existsSync(join(server.workspace, "notes.txt"))).toBe(true);
});

test("an approval's buttons do nothing in the moment after it appears or gains a steer", async ({ page, ui, server, step }) => {
  const approve = button(ui.region("Approval"), "Approve");
  const answers: string[] = [];
  page.on("request", (request) => request.url().endsWith("/answer") && answers.push(request.url()));
  // This presses Approve as soon as it is drawn, and again when a steer is.
  await page.evaluate(() => {
    const pressed = new Set();
    new MutationObserver(() => {
      const [target, steers] = [document.querySelector<HTMLElement>(".question .primary"), document.querySelectorAll(".question li").length];
      if (target && !pressed.has(steers)) target.click();
      if (target) document.body.dataset.presses = String(pressed.add(steers).size);
    }).observe(document.body, { childList: true, subtree: true });
  });
  step.call(command("ls"));
  await expect(approve).toBeEnabled();
  await server.api("POST", `${await ui.session()}/messages`, { mode: "steer", text: "Wait" });
  await expect(page.locator("body")).toHaveAttribute("data-presses", "2");
  await expect(approve).toBeEnabled();
  expect(answers).toEqual([]);
});

test("a long approval opens at its start, and padding hides nothing", async ({ ui, model, step }) => {
  const approval = ui.region("Approval");
  step.call(command(`rm -rf important_data${"\n".repeat(61)}echo hello${" ".repeat(5000)}; echo end`));
  await expect(approval.locator("mark")).toHaveText(["60 blank lines", "5,000 spaces"]);
  await expect(approval).toBeInViewport({ ratio: 0.99 });
  await expect(approval).not.toContainText("Scroll to read");
  await button(approval, "Deny").click();

  (await model.next()).call(command(`rm -rf important_data\n${"# filler\n".repeat(100)}echo hello`));
  await expect(approval).toContainText("Scroll to read all of it");
  await expect(approval).toBeInViewport({ ratio: 0.99 });
  expect(await approval.locator(".subject").evaluate((box) => box.scrollTop)).toBe(0);
});

test("an approval whose reply is lost is not called refused, and Always allow can be taken back", async ({ page, ui, model, step }) => {
  const approval = ui.region("Approval");
  step.call(command("echo again"));
  await expect(approval).toBeVisible();
  await cutView(page);
  for (const when of ["before", "after"] as const) {
    await cut(page, "**/answer", when);
    await Promise.all([page.waitForEvent("requestfailed", (request) => request.url().endsWith("/answer")), ui.button("Always allow").click()]);
    await expect(approval.getByRole("alert")).toContainText("may or may not have arrived");
  }
  const second = await model.next();
  await mend(page);
  await expect(ui.conversation).toContainText("run_command was approved always");
  await expect(page.getByRole("alert")).toHaveCount(0);

  await page.getByText("1 call always allowed").click();
  await expect(page.getByRole("list", { name: "Always allowed" })).toContainText("echo again");
  await ui.button("Ask me again").click();
  await expect(page.getByText("always allowed")).toHaveCount(0);
  second.call(command("echo again"));
  await expect(approval).toBeVisible();
});

function copied(block: Locator) {
  return block.evaluate((pre) => {
    getSelection()?.selectAllChildren(pre);
    const clipboardData = new DataTransfer();
    pre.dispatchEvent(new ClipboardEvent("copy", { clipboardData, bubbles: true, cancelable: true }));
    return clipboardData.getData("text/plain");
  });
}

test("a copied diff or command has its signs, blank lines and line ends", async ({ ui, model, server, step }) => {
  server.write("notes.txt", "one\n\ntwo\n");
  step.call(readNotes);
  (await model.next()).call(["write_file", { path: "notes.txt", content: "one\n\n\nthree\n" }], ["edit_file", { path: "absent.txt", old: "a\r\n\r\nb\r\n", new: "a\r\n\r\nc\r\n" }]);
  const next = await model.next();
  await expect(ui.calls.locator(".diff")).toHaveCount(2);
  expect(await copied(ui.calls.nth(1).locator(".diff"))).toMatch(/^@@.*@@\n one\n \n-two\n\+\n\+three\n$/);
  expect(await copied(ui.calls.nth(2).locator(".diff"))).toBe(" a\r\n \r\n-b\r\n+c\r\n");

  const text = "echo a\r\n\n\n\n\necho b";
  next.call(command(text));
  await expect(ui.region("Approval")).toContainText("U+000D");
  expect(await copied(ui.region("Approval").locator(".command"))).toBe(text);
});
