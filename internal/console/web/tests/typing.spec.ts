import { button, Console, expect, releaseForm, test, textbox } from "./support/fixtures";
import { cut, cuts, cutView, mend } from "./support/network";

test("a form sends only what was entered, and shows every fault by its field", async ({ ui, model, step }) => {
  const form = ui.region("Form");
  const properties = {
    note: { type: ["string", "null"], default: null },
    nickname: { anyOf: [{ type: "string" }, { type: "null" }], default: null },
    body: { type: "string", title: "Body", default: "Dear all,\nhello", minLength: 3 },
    urgent: { type: "boolean" },
    public: { type: "boolean" },
    size: { type: "integer", minimum: 1 },
    code: { type: "string", pattern: "^[A-Z]+$" },
    owner: { anyOf: [{ type: "string" }, { type: "null" }] },
    proxy: { type: "object", properties: { port: { type: "integer", default: 80 } } },
  };
  step.call(["request_user_input", { title: "Write the **notice**", schema: { type: "object", required: ["owner"], properties } }]);
  await expect(form.locator("strong")).toHaveText("notice");
  await expect(form.getByLabel("note")).toHaveValue("");
  await form.getByLabel("nickname").fill("Bo");
  await form.getByLabel("public").selectOption("No");
  await form.getByLabel("size").fill("0");
  await form.getByLabel("code").fill("abc");
  await button(form, "Submit").click();
  await expect(form.getByLabel("size")).toHaveAccessibleDescription("This must be at least 1.");
  await expect(form.getByLabel("code")).toHaveAccessibleDescription(/must match the pattern/);

  await form.getByLabel("size").fill(" 2 ");
  await form.getByLabel("code").fill("");
  await button(form, "Submit").click();
  const values = JSON.parse((await model.next()).result?.match(/\{.*\}/s)?.[0] ?? "");
  expect(values).toEqual({ nickname: "Bo", body: "Dear all,\nhello", public: false, size: 2, owner: null });
  await expect(ui.conversation.locator(".rows > *")).toHaveText(["nickname", "Bo", "Body", "Dear all, hello", "public", "No", "size", "2", "owner", "None"]);
  await expect(ui.region("Unsent text")).toHaveCount(0);
});

test("a form's values outlive a change of session, a reload, a new token and the question", async ({ page, ui, server, step }) => {
  const version = ui.region("Form").getByLabel("Version");
  const session = await ui.session();
  step.call(releaseForm);
  await version.fill("v7");
  await page.goto(`${server.origin}/#session=elsewhere`);
  await expect(version).toHaveCount(0);
  await page.goBack();
  await expect(version).toHaveValue("v7");
  await page.reload();
  await expect(version).toHaveValue("v7");
  await ui.button("Change token").click();
  await textbox(page, "Token").fill(server.token);
  await ui.button("Connect").click();
  await expect(version).toHaveValue("v7");

  const [{ id }] = (await server.api("GET", session)).questions;
  await server.api("POST", `${session}/questions/${id}/answer`, { values: { version: "v1" }, sender: "ben" });
  await expect(ui.conversation).toContainText("The form was answered by ben");
  await button(ui.region("Unsent text"), "Move to the message box").click();
  await expect(ui.composer).toHaveValue("Version: v7");
});

test("a token with the scope answer sees a question's deadline, and then its own answer", async ({ page, server, model }) => {
  await server.restartWith("agents:\n  default:\n    question_timeout: 10m\n");
  await server.api("POST", "acme:job/messages", { text: "Tidy up" });
  (await model.next()).call(["ask_human", { question: "Which `branch`?" }]);
  await page.goto(`${server.origin}/#token=${await server.tokenFor("ana", ["read", "answer"])}&session=acme:job`);
  const ui = new Console(page);
  await expect(ui.region("Question")).toContainText(/Expires in (9|10) minutes/);
  await expect(ui.region("Question").locator("code")).toHaveText("branch");
  await textbox(page, "Answer").fill("The release one");
  await cut(page, "**/answer", "after");
  await ui.button("Send answer").click();
  await expect(ui.conversation).toContainText(/answered by ana.*The release one/);
  await expect(ui.region("Question")).toHaveCount(0);
  await expect(ui.region("Unsent text")).toHaveCount(0);
});

test("an edit outlives a reload, a cut and its message, and replaces no words unseen", async ({ page, ui, model, server, step }) => {
  const editor = textbox(page, "Edit message");
  await ui.send("Mind the pears");
  await ui.sendWith("Add context", "It is Friday");
  await expect(ui.pending).toHaveCount(2);
  await expect(ui.button("Hold")).toHaveCount(0);
  await button(ui.bubble("pears"), "Edit").click();
  await page.keyboard.press("Escape");
  await page.keyboard.press("Escape");
  await page.keyboard.press("Enter");
  await editor.fill("Mind the plums");
  await page.reload();
  await expect(editor).toHaveValue("Mind the plums");

  const session = await ui.session();
  const [{ id }] = (await server.api("GET", session)).inbox;
  const path = `${session}/messages/${id}`;
  await server.api("PATCH", path, { text: "Mind the figs" });
  await expect(ui.pending.first()).toContainText(/Reworded elsewhere.*Mind the figs/);
  await ui.button("Save").click();
  await expect(page.getByRole("alert")).toContainText("Not saved");
  expect((await server.api("GET", path)).text).toBe("Mind the figs");

  await cutView(page);
  for (const when of cuts) {
    await cut(page, "**/messages/*", when);
    await Promise.all([page.waitForEvent("requestfailed", (request) => request.method() === "PATCH"), ui.button("Save").click()]);
    await expect(page.getByRole("alert")).toContainText("may not have arrived");
  }
  await mend(page);
  await expect(page.getByRole("alert")).toHaveCount(0);
  await editor.fill("Mind the limes");
  step.answer("Reviewed.");
  expect((await model.next()).said).toContain("Mind the plums");
  await expect(ui.region("Unsent text")).toContainText(/Your edit was not saved.*Mind the limes/);
  await expect(ui.conversation.locator(".report")).toHaveCount(0);
});

test("each tab keeps its own token, and Change token leaves nothing of the last person", async ({ context, page, server }) => {
  await server.api("PUT", "acme:job", { title: "Private notes" });
  const [ana, ben] = [await server.tokenFor("ana", ["read", "send"]), await server.tokenFor("ben", ["read", "send"])];
  const [ui, other] = [new Console(page), new Console(await context.newPage())];
  await page.goto(`${server.origin}/#token=${ana}&session=acme:job`);
  await other.page.goto(`${server.origin}/#token=${ben}`);
  await expect(other.region("Your token")).toContainText("ben");
  await page.reload();
  await expect(ui.region("Your token")).toContainText("ana");

  await expect(page).toHaveTitle(/Private notes/);
  await cut(page, "**/messages", "before");
  await ui.type("Unsent secret");
  await ui.composer.fill("Secret draft");
  await ui.button("Change token").click();
  await expect(page).toHaveTitle("Steerway");
  expect(await page.evaluate(() => JSON.stringify([{ ...sessionStorage }, { ...localStorage }]))).not.toMatch(new RegExp(`secret|${ana}|${ben}`, "i"));
  await expect(textbox(other.page, "Token")).toBeVisible();
  await other.page.reload();
  await expect(textbox(other.page, "Token")).toBeVisible();

  await mend(page);
  await textbox(page, "Token").fill(ben);
  await ui.button("Connect").click();
  await expect(ui.composer).toHaveValue("");
  await ui.send("Hello");
  await expect(ui.delivered).toHaveText([/Hello/]);
  await expect(page.locator("body")).not.toContainText(/secret/i);
});

test("a subagent that has ended invites no message, and keeps the draft in view", async ({ page, ui, model, step }) => {
  step.call(["delegate", { task: "Count the pears" }]);
  const child = await model.next();
  await page.getByRole("link", { name: "Open subagent" }).click();
  await expect(page.getByRole("link", { name: "Parent session" })).toBeVisible();
  await ui.composer.fill("And the plums");
  child.answer("Seven.");
  await expect(page.getByText("This subagent has ended")).toBeVisible();
  await expect(ui.button("Steer")).toHaveCount(0);
  await expect(textbox(page, "What you had not sent")).toHaveValue("And the plums");
});
