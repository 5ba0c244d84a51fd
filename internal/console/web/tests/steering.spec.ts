import { button, endless, expect, readNotes, test, textbox } from "./support/fixtures";

test("Enter steers, and the bubble settles at the step that takes it", async ({ ui, model, step }) => {
  step.think("Where to begin?");
  step.say("Reading **everything**");
  await expect(ui.conversation.locator("strong", { hasText: "everything" })).toBeVisible();
  await ui.send("Only the notes");
  await expect(ui.bubble("Only the notes")).toContainText(/waiting for the model/i);
  await expect(ui.message("Only the notes")).toHaveCount(0);
  await expect(ui.region("Turn")).toBeVisible();

  step.call(readNotes);
  const second = await model.next();
  expect(second.said).toEqual(["Review the project", "Only the notes"]);
  await expect(ui.message("Only the notes")).toContainText(/steer.*turn 1, step 2/is);
  await expect(ui.pending).toHaveCount(0);
  second.answer("They are about apples.");
  await expect(ui.conversation.getByRole("article")).toContainText([/Review/, /Reading/, /notes\.txt/, /Only the notes/, /about apples/]);
  await expect(ui.conversation).toContainText("Turn 1 completed");

  await expect(ui.conversation.getByText("Where to begin?")).toBeHidden();
  await ui.conversation.getByText("Reasoning", { exact: true }).click();
  await expect(ui.conversation.getByText("Where to begin?")).toBeVisible();
  await expect(ui.sessions.getByRole("link")).toContainText([/Review the project.*idle/is]);
});

test("each button and shortcut sends its own mode", async ({ ui, server, step }) => {
  step.say("Working");
  await ui.sendWith("Steer", "clicked steer");
  await ui.sendWith("Queue", "clicked queue");
  await ui.sendWith("Add context", "clicked context");
  await ui.send("typed queue", "Alt+Enter");
  await ui.send("typed context", "Alt+Shift+Enter");
  const { inbox } = await server.api("GET", await ui.session());
  expect(Object.fromEntries(inbox.map((receipt: { text: string; mode: string }) => [receipt.text, receipt.mode]))).toEqual({
    "clicked steer": "steer",
    "clicked queue": "followup",
    "clicked context": "inject",
    "typed queue": "followup",
    "typed context": "inject",
  });
});

test("a cancelled message never reaches the model", async ({ ui, model, step }) => {
  await ui.send("Never mind this");
  await button(ui.bubble("Never mind this"), "Cancel message").click();
  await expect(ui.pending).toHaveCount(0);
  step.call(readNotes);
  expect((await model.next()).said).toEqual(["Review the project"]);
});

test("a cancel that loses the race settles, and says so", async ({ page, ui, model, step }) => {
  await ui.send("Use the old schema");
  await page.route("**/messages/*", async (route) => {
    if (route.request().method() === "DELETE") {
      step.call(readNotes);
      expect((await model.next()).said).toContain("Use the old schema");
    }
    await route.continue();
  });
  await button(ui.bubble("Use the old schema"), "Cancel message").click();
  await expect(ui.message("Use the old schema")).toContainText("Too late to cancel");
  await expect(ui.message("Use the old schema")).toContainText(/turn 1, step 2/i);
  await expect(ui.pending).toHaveCount(0);
});

test("the notice of a failed edit or cancel goes when it is tried again", async ({ page, ui, step }) => {
  step.say("Working");
  await ui.send("Mind the pears");
  await button(ui.bubble("pears"), "Edit").click();
  await textbox(ui.page, "Edit message").fill("Mind the plums");
  for (const name of ["Save", "Cancel message"]) {
    await page.route("**/messages/*", (route) => route.abort());
    await ui.button(name).click();
    await expect(page.getByRole("alert")).toContainText("could not be reached");
    await page.unrouteAll();
    await ui.button(name).click();
    await expect(ui.button(name)).toHaveCount(0);
    await expect(page.getByRole("alert")).toHaveCount(0);
  }
});

test("follow-ups run as they were edited, held and ordered", async ({ ui, model, step }) => {
  for (const text of ["Task alpha", "Task beta", "Task gamma"]) await ui.sendWith("Queue", text);
  await button(ui.bubble("gamma"), "Move up").click();
  await expect(ui.pending).toContainText(["alpha", "gamma", "beta"]);
  await button(ui.bubble("alpha"), "Move down").click();
  await expect(ui.pending).toContainText(["gamma", "alpha", "beta"]);

  await button(ui.bubble("beta"), "Edit").click();
  await textbox(ui.page, "Edit message").fill("Task dropped");
  await ui.button("Discard").click();
  await button(ui.bubble("beta"), "Edit").click();
  await expect(textbox(ui.page, "Edit message")).toHaveValue("Task beta");
  await textbox(ui.page, "Edit message").fill("Task delta");
  await ui.button("Save").click();
  await expect(textbox(ui.page, "Edit message")).toHaveCount(0);
  await button(ui.bubble("alpha"), "Hold").click();
  await expect(ui.bubble("alpha")).toContainText(/held/i);

  step.answer("Reviewed.");
  for (const text of ["Task gamma", "Task delta"]) {
    const next = await model.next();
    expect(next.said.at(-1)).toBe(text);
    next.answer("Done.");
  }
  // The bubble moves as the others leave, and a click on a moving button can miss.
  await expect(ui.conversation).toContainText("Turn 3 completed");
  await button(ui.bubble("alpha"), "Release").click();
  expect((await model.next()).said.at(-1)).toBe("Task alpha");
  await expect(ui.message("Task alpha")).toContainText(/turn 4, step 1/i);
});

test("an urgent steer cuts the reply and keeps its text", async ({ ui, model, step }) => {
  step.say("A long preamble");
  await expect(ui.conversation).toContainText("A long preamble");
  await ui.send("Get to the point", "Control+Enter");
  expect((await model.next()).said.at(-1)).toBe("Get to the point");

  await ui.sendWith("Queue", "And be brief");
  await button(ui.bubble("And be brief"), "Steer now").click();
  expect((await model.next()).said.at(-1)).toBe("And be brief");
  await expect(ui.message("And be brief")).toContainText(/turn 1, step 3/i);
  await expect(ui.conversation.getByText("A long preamble")).toHaveCount(1);
});

test("a call is shown while it streams, and a steer cuts it but keeps the read before it", async ({ ui, model, step }) => {
  step.begin(readNotes, ["write_file", '{"path": "draft.txt", "content": "Once']);
  await expect(ui.conversation).toContainText("Writing a call: write_file draft.txt");
  await ui.send("Leave that file");
  expect((await model.next()).result).toContain("Count the apples");
  await expect(ui.conversation).toContainText("cut short by a steer; 1 call dropped: write_file");
  await expect(ui.conversation).not.toContainText("Writing a call");
  await expect(ui.calls).toContainText([/read_file notes.txt.*completed/]);
});

test("a subagent's copy of a steer is marked, and a stop reports what it had not read", async ({ page, ui, model, step }) => {
  step.call(["delegate", { task: "Count the pears" }]);
  const child = await model.next();
  await ui.send("Ripe ones only");
  await page.getByRole("link", { name: "Open subagent" }).click();
  await expect(ui.bubble("Ripe ones only")).toContainText("copy of a steer");
  await expect(ui.bubble("Ripe ones only").getByRole("button")).toHaveCount(0);
  child.call(readNotes);
  await model.next();
  await expect(ui.message("Ripe ones only")).toContainText("copy of a steer");
  await expect(ui.message("Ripe ones only").getByRole("button")).toHaveCount(0);

  await ui.send("And the plums");
  await page.getByRole("link", { name: "Parent session" }).click();
  await expect(ui.button("Cancel subagent")).toBeVisible();
  await ui.button("Stop").click();
  await expect(ui.region("Stop report")).toContainText("1 message that a subagent had not read");
});

test("a stop reports what was cut and what is held, and Resume goes on", async ({ ui, model, step }) => {
  step.call(readNotes, endless);
  await button(ui.region("Approval"), "Approve").click();
  await expect(ui.calls.last()).toContainText("started");
  await ui.sendWith("Queue", "Then write it up");
  await ui.button("Stop").click();

  const report = ui.region("Stop report");
  await expect(report).toContainText(/read_file|notes\.txt/);
  await expect(report).toContainText(/run_command|tail -f/);
  await expect(report).toContainText(/held/i);
  await expect(ui.bubble("Then write it up")).toContainText(/held/i);
  await ui.button("Resume").click();
  expect((await model.next()).said.at(-1)).toBe("Then write it up");
  await expect(ui.pending).toHaveCount(0);
  await expect(ui.button("Resume")).toHaveCount(0);
});

test("a running call shows its output, and can be cancelled alone", async ({ ui, model, step }) => {
  step.call(endless);
  await button(ui.region("Approval"), "Approve").click();
  await expect(ui.calls).toContainText("started");
  await button(ui.calls, "Cancel call").click();
  expect((await model.next()).result).toMatch(/cancelled/);
  await expect(ui.calls).toContainText(/cancelled/i);
});

test("a running call's output is still followed once the window is narrower", async ({ page, ui, server, step }) => {
  const lines = "for i in $(seq 100); do echo $i is a line that fits a wide window but wraps in a narrow one; done";
  step.call(["run_command", { command: `${lines}; until [ -e go ]; do sleep 0.1; done; seq 5000 5020; tail -f /dev/null` }]);
  await ui.button("Approve").click();
  const output = ui.calls.locator("pre.output");
  await expect(output).toContainText("100 is a line");
  await page.setViewportSize({ width: 390, height: 780 });
  await output.dispatchEvent("scroll");
  server.write("go", "");
  await expect(output).toContainText("5020");
  await expect.poll(() => output.evaluate((pre) => pre.scrollHeight - pre.scrollTop - pre.clientHeight)).toBeLessThan(24);
});

test("a subagent opens as a session, and can be steered and cancelled", async ({ page, ui, model, step }) => {
  step.call(["delegate", { task: "Count the pears" }]);
  const child = await model.next();
  child.say("Counting so far");
  await page.getByRole("link", { name: "Open subagent" }).click();
  await expect(ui.conversation).toContainText("Counting so far");
  await ui.send("Ripe ones only");
  child.call(readNotes);
  expect((await model.next()).said.at(-1)).toBe("Ripe ones only");

  await page.getByRole("link", { name: "Parent session" }).click();
  await ui.button("Cancel subagent").click();
  const lead = await model.next();
  expect(lead.result).toMatch(/cancelled/);
  expect(lead.said).toEqual(["Review the project"]);
  await expect(ui.calls).toContainText(/cancelled/i);
  await expect(ui.button("Cancel subagent")).toHaveCount(0);
});

test("an urgent steer leaves a command running in the background", async ({ ui, model, step }) => {
  step.call(endless);
  await button(ui.region("Approval"), "Approve").click();
  await expect(ui.calls).toContainText("started");
  await ui.send("Look at the pears meanwhile", "Control+Enter");
  (await model.next()).answer("Looked.");
  await expect(ui.conversation).toContainText("Looked.");
  await expect(ui.calls).toHaveText([/running in the background.*started/s]);
  await expect(ui.region("Turn")).toContainText("waits for a call in the background");
  await button(ui.calls, "Cancel call").click();
  (await model.next()).answer("It has ended.");
  await expect(ui.calls).toHaveText([/cancelled/]);
  await expect(ui.conversation).toContainText("Turn 1 completed");
});

test("the conversation stays at its end through a burst of follow-ups", async ({ ui, model, server, step }) => {
  const tasks = 40;
  const session = await ui.session();
  for (let task = 1; task <= tasks; task++) await server.api("POST", `${session}/messages`, { id: `t${task}`, mode: "followup", text: `Task ${task}.` });
  await expect(ui.pending).toHaveCount(tasks);
  model.script = (next) => next.answer(`Done with ${next.said.at(-1)}`);
  step.answer("Reviewed.");
  await server.api("GET", `${session}/messages/t${tasks}?wait=done`);
  await expect(ui.conversation.getByText(`Turn ${tasks + 1} completed`)).toBeInViewport();
  await expect(ui.button("Jump to latest")).toHaveCount(0);
});
