import { Console, expect, test, textbox } from "./support/fixtures";
import { cut, mend } from "./support/network";

test("every session can be reached, found, renamed and deleted", async ({ context, page, ui, server }) => {
  await server.api("PUT", "oldest", { title: "Pear Harvest" });
  await Promise.all(Array.from({ length: 109 }, (_, i) => server.api("PUT", `crate-${i}`, {})));
  await server.api("PUT", "newest", {});
  const links = ui.sessions.getByRole("link");
  await expect(links.first()).toContainText("newest");
  for (const shown of [50, 100]) {
    await expect(links).toHaveCount(shown);
    await ui.button("Show more: Recent").click();
  }
  await expect(links).toHaveCount(111);
  await expect(ui.button("Show more: Recent")).toHaveCount(0);

  const search = page.getByRole("searchbox");
  await search.fill("plums");
  await expect(ui.sessions).toContainText("No session has those words");
  await search.fill(" harvest PEAR ");
  await expect(links).toHaveText([/Pear Harvest/]);
  await links.click();
  await ui.button("More").click();
  await ui.button("Rename").click();
  await textbox(page, "Title").fill("Pear harvest, 2027");
  await page.keyboard.press("Enter");
  await expect(page.locator("header")).toContainText("Pear harvest, 2027");
  await expect(links).toHaveText([/Pear harvest, 2027/]);

  // This tab does not follow the stream of changes itself: the first one tells it.
  const other = new Console(await context.newPage());
  await other.page.goto(`${server.link}&session=oldest`);
  await expect(other.sessions).toContainText("Pear harvest");
  await cut(other.page, "**/messages", "before");
  await other.type("On its way");
  await other.composer.fill("Half a thought");
  await ui.button("More").click();
  await ui.button("Delete").click();
  await expect(ui.button("Keep it")).toBeFocused();
  await ui.button("Delete for good").click();
  for (const tab of [ui, other]) {
    await expect(tab.page.locator("header")).toContainText("Deleted");
    await expect(tab.page.getByRole("main").getByRole("button")).toHaveCount(0);
    await expect(tab.sessions).not.toContainText("Pear harvest");
  }
  await expect(textbox(other.page, "What you had not sent")).toHaveValue("On its way\n\nHalf a thought");

  // After a reload the session looks new, but the message from before does not bring it back.
  await other.page.reload();
  await other.page.waitForResponse((response) => response.url().includes("/view") && response.status() === 404);
  await mend(other.page);
  await expect(other.unconfirmed).toContainText("Not sent");
});

test("Needs you says why, and a question is answered from there", async ({ page, ui, model, server, step }) => {
  const needs = ui.sessions.getByRole("list", { name: "Needs you" }).getByRole("link");
  const header = page.locator("header");
  step.refuse(400, "The model is unwell");
  await expect(needs).toHaveText([/Review the project Failed/]);
  await expect(header).toContainText("Failed");
  await ui.button("Retry").click();
  const retried = await model.next();
  expect(retried.said).toEqual(["Review the project"]);
  await expect(needs).toHaveCount(0);

  retried.call(["delegate", { task: "Count the pears" }]);
  const child = await model.next();
  const [{ session: subagent }] = (await server.api("GET", await ui.session())).delegations;
  await server.api("POST", `${subagent}/pause`);
  child.call(["read_file", { path: "notes.txt" }]);
  await expect(header).toContainText("Subagent paused");
  await expect(needs).toHaveText([/Subagent paused/]);
  await expect(ui.calls.locator(".state")).toHaveText(["paused"]);
  await expect(ui.region("Paused subagent").getByRole("link")).toHaveText("Paused: “Count the pears”");

  await server.api("POST", "other/messages", { text: "Choose a licence" });
  (await model.next()).call(["ask_human", { question: "Which licence?" }]);
  await expect(page).toHaveTitle(/^\(2\) Review the project/);
  await ui.button("Answer in Choose a licence").click();
  await textbox(page.getByRole("dialog"), "Answer").fill("MIT");
  await ui.button("Send answer").click();
  const answered = await model.next();
  expect(answered.result).toContain("MIT");
  await expect(page.getByRole("dialog")).toContainText("No question is open");
  await expect(ui.region("Unsent text")).toHaveCount(0);

  answered.call(["ask_human", { question: "Which year?" }]);
  await textbox(page.getByRole("dialog"), "Answer").fill("This one");
  await server.api("POST", `other/questions/${(await server.api("GET", "other")).questions[0].id}/dismiss`, {});
  await expect(ui.region("Unsent text")).toContainText("This one");
  await model.next();
  await ui.button("Close").click();
  await expect(needs).toHaveText([/Review the project/]);
  await expect(header).toContainText("Review the project");

  await ui.button("Resume subagent").click();
  (await model.next()).call(["run_command", { command: "true" }]);
  await expect(ui.region("Paused subagent")).toHaveCount(0);
  await expect(ui.calls.locator(".state")).toHaveText(["waiting for you"]);
});

test("a hidden tab notifies when its own session needs a person", async ({ page, ui, model, server }) => {
  // A browser without a desktop shows no notification, and hides no tab.
  await page.addInitScript(`
    window.shown = [];
    window.Notification = class {
      static permission = "granted";
      static requestPermission = async () => "granted";
      constructor(title, { body }) { shown.push(title + ": " + body); }
    };`);
  await page.reload();
  await page.getByRole("checkbox", { name: "Notify me when needed" }).check();
  await ui.send("Review the project");
  const step = await model.next();
  await ui.session();
  await page.evaluate(`Object.defineProperty(document, "hidden", { value: true }); document.dispatchEvent(new Event("visibilitychange"))`);
  await server.api("POST", "other/messages", { text: "Somebody else's task" });
  (await model.next()).call(["ask_human", { question: "Which licence?" }]);
  await expect(page).toHaveTitle(/^\(1\)/);
  step.call(["run_command", { command: "true" }]);
  await expect(page).toHaveTitle(/^\(2\)/);
  expect(await page.evaluate("shown")).toEqual(["Review the project: Waiting for you"]);
});

test("a new session takes the agent that was chosen, and only the demo has starters", async ({ page, ui, model, server }) => {
  await expect(ui.sessions).toContainText("No sessions yet");
  await expect(page.getByRole("combobox")).toHaveCount(0);
  await server.restartWith("agents:\n  coder: {}\n  poet:\n    instructions: Answer in rhyme.\n  show:\n    model: demo\n");
  await cut(page, "**/sessions?*", "before");
  await page.reload();
  await expect(ui.sessions).toContainText("The list could not be loaded");
  await mend(page);

  await page.getByRole("combobox", { name: "Agent" }).selectOption("show");
  await expect(page.locator("header")).toContainText("show ·");
  await page.locator(".starters button").first().click();
  await expect(ui.delivered.locator(".words")).toHaveText(["edits"]);
  await ui.button("New session").click();
  await page.getByRole("combobox", { name: "Agent" }).selectOption("poet");
  await expect(page.locator("header")).toContainText("poet ·");
  await expect(page.locator(".starters button")).toHaveCount(0);
  await ui.send("Hello");
  expect((await model.next()).texts("system").join()).toContain("Answer in rhyme.");
});

test("the report of an earlier failure counts the messages that it held", async ({ page, ui, model, step }) => {
  await ui.send("Then the docs", "Alt+Enter");
  step.refuse(400, "The model is unwell");
  await expect(ui.region("Turn report")).toContainText("Then the docs");
  await ui.button("Retry").click();
  (await model.next()).refuse(400, "The model is still unwell");
  await expect(ui.region("Turn report")).toContainText("Turn 2");
  await ui.button("Cancel message").click();
  await ui.button("Retry").click();
  (await model.next()).refuse(400, "The model is no better");
  const reports = [/Held1 message at the time/, /Held1 message at the time/, /HeldNothing/];
  await expect(page.locator(".report")).toContainText(reports);
  await page.reload();
  await expect(page.locator(".report")).toContainText(reports);
});
