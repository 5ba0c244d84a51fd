import { button, expect, readNotes, test } from "./support/fixtures";

test("a replaced file is shown as a diff, and an approval says why it is needed", async ({ ui, model, step }) => {
  step.call(readNotes);
  (await model.next()).call(["write_file", { path: "notes.txt", content: "Count the apples.\nAnd the pears.\n" }]);
  const next = await model.next();
  const diff = ui.calls.nth(1).locator(".diff");
  await expect(diff).toContainText("modified notes.txt");
  await expect(diff).toContainText("Count the apples.");
  await expect(diff.locator("ins")).toHaveText(["+And the pears."]);
  await expect(diff.locator("del")).toHaveCount(0);

  next.call(["write_file", { path: ".envrc", content: "export A=1\n" }]);
  const approval = ui.region("Approval");
  await expect(approval.locator(".words")).toContainText(".envrc");
  await expect(approval).toContainText("export A=1");
  await expect(approval.locator("ins")).toHaveCount(0);
});

test("background commands are listed, and can be cancelled or stopped while the session is idle", async ({ ui, model, step }) => {
  step.call(...["first", "second"].map((name): [string, object] => ["run_command", { command: `echo ${name}; sleep 600`, background: true }]));
  for (const name of ["first", "second"]) await button(ui.region("Approval").filter({ hasText: name }), "Approve").click();
  (await model.next()).answer("Both are up.");
  await expect(ui.conversation).toContainText("Turn 1 completed");
  const running = ui.region("In the background");
  await expect(running.locator(".gist")).toHaveText([/first/, /second/]);

  await button(running, "Cancel call").first().click();
  await expect(ui.conversation).toContainText("cancelled in the background");
  await expect(running.locator(".gist")).toHaveText([/second/]);
  await ui.composer.press("Escape");
  await expect(ui.region("Stop report")).toContainText(/Stopped between turns.*echo second; sleep 600 interrupted in the background/);
  await expect(running).toHaveCount(0);

  await button(ui.message("Review the project"), "Edit or rewind").click();
  await ui.button("Rewind only").click();
  await ui.conversation.locator(".rewound > summary").click();
  await expect(ui.conversation.locator(".rewound .report")).toContainText("interrupted in the background");
});

test("a table keeps what follows a bar in a command or in a surplus cell", async ({ ui, step }) => {
  step.answer("| Task | Command |\n|---|---|\n| `a | b` | `test -f a || rm b` if unused |\n| ` | ` |\n| one | two | three |\n\nDone.");
  await expect(ui.conversation).toContainText("Done.");
  await expect(ui.conversation.locator("td")).toHaveText(["a | b", "test -f a || rm b if unused", "`", "`", "one", "two | three"]);
});
