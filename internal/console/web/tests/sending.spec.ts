import { button, expect, readNotes, test, textbox } from "./support/fixtures";
import { cut, cuts, cutView, mend, stall } from "./support/network";

const texts = ({ inbox }: { inbox: { mode: string; text: string }[] }) => inbox.map(({ mode, text }) => `${mode} ${text}`);

for (const when of cuts) {
  test(`sends that are cut ${when} the server has them keep their mode and order, and arrive once`, async ({ page, ui, server, step }) => {
    step.say("Working");
    const session = await ui.session();
    await expect(ui.conversation).toContainText("Working");
    await cutView(page);
    await cut(page, "**/messages", when);
    for (const text of ["first", "second", "third"]) await ui.type(text, "Alt+Enter");
    await expect(ui.unconfirmed).toHaveText([/Follow-up.*Not confirmed.*first/, /second/, /third/]);
    await expect(ui.composer).toHaveValue("");
    await button(ui.unconfirmed.nth(2), "Cancel message").click();
    await ui.composer.fill("Half a thought");

    const [warning] = await Promise.all([page.waitForEvent("dialog"), page.reload()]);
    expect(warning.type()).toBe("beforeunload");
    await expect(ui.unconfirmed).toHaveText([/first/, /second/]);
    await expect(ui.composer).toHaveValue("Half a thought");
    await mend(page);
    await expect(ui.pending).toHaveText([/first/, /second/]);
    await expect(ui.unconfirmed).toHaveCount(0);
    await expect(page.getByRole("alert")).toHaveCount(0);
    expect(texts(await server.api("GET", session))).toEqual(["followup first", "followup second"]);

    // A cancelled message is gone wherever it had got to, and the same words can be sent anew.
    await cutView(page);
    await cut(page, "**/messages", when);
    await ui.type("again");
    await expect(ui.unconfirmed).toContainText("Not confirmed");
    await button(ui.unconfirmed, "Cancel message").click();
    await expect(ui.unconfirmed).toHaveCount(0);
    expect(texts(await server.api("GET", session))).toHaveLength(2);
    await mend(page);
    await ui.send("again");
    expect(texts(await server.api("GET", session)).sort()).toEqual(["followup first", "followup second", "steer again"]);
  });
}

test("a send whose reply is lost settles as soon as the log shows it", async ({ page, ui, model, step }) => {
  await cut(page, "**/messages", "after");
  for (const text of ["Exactly once", "And then this"]) await ui.type(text);
  await expect(ui.pending).toHaveText([/Exactly once/, /And then this/]);
  await expect(ui.unconfirmed).toHaveCount(0);
  step.call(readNotes);
  expect((await model.next()).said).toEqual(["Review the project", "Exactly once", "And then this"]);
});

test("an unconfirmed message goes on after a reload while another session is open, and the list tells of it", async ({ page, ui, server, step }) => {
  step.say("Working");
  const session = await ui.session();
  await cut(page, "**/messages", "before");
  await ui.type("Do not forget me");
  await ui.button("New session").click();
  await page.reload();
  await expect(ui.sessions.getByRole("link")).toContainText("Message not confirmed");
  await mend(page);
  await expect(ui.sessions.getByRole("link")).toContainText("Running");
  expect(texts(await server.api("GET", session))).toEqual(["steer Do not forget me"]);
});

for (const name of ["Stop", "Cancel message"]) {
  test(`${name} after a first message whose reply was lost opens the session that it made`, async ({ page, ui, model }) => {
    await cut(page, "**/messages", "after");
    await ui.type("Too hasty");
    await model.next();
    await ui.button(name).click();
    await expect(ui.message("Too hasty")).toBeVisible();
    await expect(name === "Stop" ? ui.region("Stop report") : page.getByRole("alert")).toContainText(name === "Stop" ? "Turn 1 stopped" : "had arrived");
  });
}

test("Stop overtakes a stalled send, which then starts no work", async ({ page, ui, model, server, step }) => {
  step.say("Working");
  await expect(ui.conversation).toContainText("Working");
  const session = await ui.session();
  const release = await stall(page, "**/messages");
  for (const text of ["On its way", "Behind it"]) await ui.type(text);
  await ui.button("Stop").dblclick();
  await expect(ui.region("Stop report")).toContainText("Turn 1 stopped");
  await ui.composer.press("Escape");
  await expect(ui.unconfirmed).toHaveText([/Stopping it/, /Not sent: you pressed Stop/]);

  await server.api("POST", `${session}/messages`, { text: "Somebody else’s task" });
  await model.next();
  await button(ui.unconfirmed.nth(1), "Cancel message").click();
  await ui.button("Pause").click();
  await expect(ui.button("Resume")).toBeVisible();
  release();
  await expect(ui.bubble("On its way")).toContainText("Held");
  await expect(ui.unconfirmed).toHaveCount(0);
  expect(await server.api("GET", session)).toMatchObject({ turn: 2, held: 1 });
  await expect(ui.conversation.locator(".report")).toHaveCount(1);
});

test("a first message that Stop overtakes is stopped when it arrives", async ({ page, ui, server }) => {
  const release = await stall(page, "**/messages");
  await ui.type("Too hasty");
  await ui.composer.press("Escape");
  release();
  const session = await ui.session();
  await expect(ui.unconfirmed).toHaveCount(0);
  await expect.poll(async () => (await server.api("GET", session)).status).toBe("idle");
  await expect(page.locator(".bubble", { hasText: "Too hasty" })).toBeVisible();
});

test("Stop counts for a message that is accepted and not yet on show", async ({ page, ui, model, server, step }) => {
  step.answer("Reviewed.");
  await expect(ui.conversation).toContainText("Turn 1 completed");
  const session = await ui.session();
  await stall(page, "**/view?*");
  await page.evaluate(() => dispatchEvent(new Event("online")));
  await ui.send("Too hasty");
  await model.next();
  await expect(ui.unconfirmed).toContainText("Sent");
  await ui.composer.press("Escape");
  await expect.poll(() => server.api("GET", session)).toMatchObject({ turn: 2, outcome: "interrupted" });
});

test("a stop says that it is under way, is repeated when cut, and stops no later turn", async ({ page, ui, model, server, step }) => {
  await ui.sendWith("Queue", "The next task");
  const release = await stall(page, "**/interrupt");
  await ui.button("Stop").click();
  await expect(page.getByText("Stopping…")).toBeVisible();
  step.answer("Reviewed.");
  await model.next();
  release();
  await expect(page.getByRole("alert")).toContainText("Turn 1 had already ended");
  const session = await ui.session();
  expect((await server.api("GET", session)).status).toBe("running");

  await expect(ui.region("Turn")).toContainText("Turn 2");
  for (const when of cuts) {
    await cut(page, "**/interrupt", when);
    if (when === "before") await ui.button("Stop").click();
    await expect(page.getByRole("alert")).toContainText("Trying again");
  }
  await expect(ui.region("Stop report")).toContainText("Turn 2 stopped");
  await mend(page);
  await expect(page.getByRole("alert")).toHaveCount(0);
  await expect(ui.conversation.locator(".report")).toHaveCount(1);

  await ui.button("Pause").click();
  await expect(page.locator("header.bar").getByRole("button", { name: "Resume" })).toBeVisible();
});

test("a message that is too large says so, and goes back to the box", async ({ page, ui }) => {
  await page.locator("input[type=file]").setInputFiles({ name: "huge.log", mimeType: "text/plain", buffer: Buffer.alloc(6 << 20, "a") });
  await expect(page.getByText("too large for the browser to keep")).toBeVisible();
  await page.route("**/messages", (route) => route.fulfill({ status: 413, body: "<h1>Request Entity Too Large</h1>" }));
  await ui.type("Read this");
  await expect(page.getByRole("alert")).toContainText("Not sent: it is too large for a proxy");
  await button(ui.unconfirmed, "Edit").click();
  await expect(ui.composer).toHaveValue("Read this");
  await expect(ui.button("Remove huge.log")).toBeVisible();
});

test("the menu asks a side question, and sends later", async ({ page, ui, model, server, step }) => {
  await expect(ui.button("Send later")).toBeHidden();
  await ui.choose("Ask a side question");
  await ui.sendWith("Ask", "How far are you?");
  const aside = await model.next();
  expect(aside.texts("user").join()).toContain("How far are you?");
  aside.answer("Halfway.");
  await expect(ui.unconfirmed).toHaveCount(0);

  const year = new Date().getFullYear();
  const soon = (days: number) => new Date(Date.now() + days * 86_400_000).toISOString().slice(0, 16);
  for (const text of ["Check the build", "Never mind"]) {
    await ui.choose("Send later");
    await page.getByLabel("Send at").fill(`${year - 1}-01-01T09:00`);
    await ui.type(text);
    await expect(page.getByRole("alert")).toContainText("in the future");
    await page.getByLabel("Send at").fill(soon(2));
    await ui.send(text);
    await expect(ui.bubble(text)).toContainText("Scheduled for");
  }
  await button(ui.bubble("Never mind"), "Cancel message").click();
  await expect(ui.pending).toHaveCount(1);
  await button(ui.pending, "Edit").click();
  await textbox(page, "Edit message").fill("Check the tests");
  const time = soon(3);
  await page.getByLabel("Send at").fill(time);
  await ui.button("Save").click();
  await expect(ui.button("Send now")).toBeVisible();
  const [scheduled] = (await server.api("GET", await ui.session())).inbox;
  expect([scheduled.text, Date.parse(scheduled.deliver_at)]).toEqual(["Check the tests", Date.parse(time)]);

  await ui.button("Send now").click();
  step.answer("Reviewed.");
  expect((await model.next()).said).toEqual(["Review the project", "Check the tests"]);
});

test("files are picked, dropped and pasted, and one that cannot be sent says why", async ({ page, ui, model }) => {
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), ui.choose("Attach files")]);
  await chooser.setFiles([
    { name: "picked.ts", mimeType: "video/mp2t", buffer: Buffer.from("const picked = 1;") },
    { name: "program.bin", mimeType: "application/octet-stream", buffer: Buffer.from([0, 255, 1]) },
  ]);
  await expect(page.getByRole("alert")).toContainText("program.bin was not attached: it is not UTF-8 text");
  for (const how of ["drop", "paste"]) {
    await ui.composer.evaluate((composer, how) => {
      const data = new DataTransfer();
      data.items.add(new File([`words by ${how}`], `${how}.md`));
      const init = { bubbles: true, cancelable: true };
      composer.dispatchEvent(how === "drop" ? new DragEvent(how, { ...init, dataTransfer: data }) : new ClipboardEvent(how, { ...init, clipboardData: data }));
    }, how);
    await expect(ui.button(`Remove ${how}.md`)).toBeVisible();
  }
  await page.reload();
  await ui.send("Compare these");
  expect((await model.next()).texts("user").join()).toMatch(/picked\.ts.*const picked = 1;.*words by drop.*words by paste/s);
});
