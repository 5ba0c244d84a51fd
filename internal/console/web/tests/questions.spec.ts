import { existsSync } from "node:fs";
import { join } from "node:path";
import { button, expect, releaseForm, test, textbox } from "./support/fixtures";

test("an approval shows the exact command, which runs only if approved", async ({ ui, model, server, step }) => {
  const approval = ui.region("Approval");
  const command = "touch  'denied.txt'\necho **done**";
  step.call(["run_command", { command }]);
  await expect.poll(() => approval.innerText()).toContain(command);
  await expect(ui.sessions.getByRole("link")).toContainText([/needs|waiting/i]);
  await textbox(approval, "Reason").fill("Not that file");
  await button(approval, "Deny").click();

  const second = await model.next();
  expect(second.result).toContain("Not that file");
  await expect(ui.calls.locator(".state")).toHaveText("denied");
  second.call(["run_command", { command: "touch approved.txt" }]);
  await expect(approval).toContainText("touch approved.txt");
  await expect(textbox(approval, "Reason")).toHaveValue("");
  await button(approval, "Approve").click();
  await model.next();
  await expect(approval).toHaveCount(0);
  expect(["denied.txt", "approved.txt"].map((name) => existsSync(join(server.workspace, name)))).toEqual([false, true]);
});

test("an approval shows the waiting steers, and overrides only those that were drawn", async ({ page, ui, model, server, step }) => {
  const approval = ui.region("Approval");
  const messages = `${await ui.session()}/messages`;
  step.call(["run_command", { command: "touch seen.txt" }]);
  await expect(approval).toBeVisible();
  await server.api("POST", messages, { mode: "steer", sender: "ana", text: "Wait, I will <b>keep</b> it" });
  await expect(approval.getByRole("listitem")).toContainText(/from ana.*Wait, I will <b>keep<\/b> it/);
  await textbox(approval, "Reason").fill("This once, but never push");
  await button(approval, "Approve").click();
  const second = await model.next();
  expect(second.result).toContain("This once, but never push");

  second.call(["run_command", { command: "touch unseen.txt" }]);
  await page.route("**/answer", async (route) => {
    await server.api("POST", messages, { mode: "steer", text: "Stop" });
    await route.continue();
  });
  await expect(approval).toContainText("touch unseen.txt");
  await button(approval, "Approve").click();
  expect((await model.next()).said.at(-1)).toBe("Stop");
  await expect(ui.conversation).toContainText("approved, but the call was skipped");
  expect(["seen.txt", "unseen.txt"].map((name) => existsSync(join(server.workspace, name)))).toEqual([true, false]);
});

test("Always allow approves the same command from then on", async ({ ui, model, step }) => {
  step.call(["run_command", { command: "echo again" }]);
  await expect(ui.region("Approval")).toContainText("trusts whatever it comes to run");
  await ui.button("Always allow").click();
  (await model.next()).call(["run_command", { command: "echo again" }]);
  await model.next();
  await expect(ui.calls.locator(".state")).toHaveText(["completed", "completed"]);
});

test("a question leaves the draft and the focus alone", async ({ page, ui, model, step }) => {
  const question = ui.region("Question");
  await ui.composer.pressSequentially("Half a");
  step.call(["ask_human", { question: "Which branch?" }]);
  await expect(question).toContainText("Which branch?");
  await page.keyboard.type(" thought");
  await expect(ui.composer).toHaveValue("Half a thought");

  await textbox(question, "Answer").fill("The release branch");
  await button(question, "Send answer").click();
  const second = await model.next();
  expect(second.result).toContain("The release branch");
  second.call(["ask_human", { question: "Are you sure?" }]);
  await expect(question).toContainText("Are you sure?");
  await button(question, "Dismiss").click();
  expect((await model.next()).result).toMatch(/cancelled/);
  await expect(ui.composer).toHaveValue("Half a thought");
});

test("messages wait behind a form until it has an answer that fits", async ({ ui, model, step }) => {
  const form = ui.region("Form");
  step.call(releaseForm);
  await expect(form).toContainText("Plan the release");
  await ui.send("Skip the changelog");
  await ui.sendWith("Add context", "Friday is frozen");
  await expect(ui.pending).toContainText([/answer|form/i, /answer|form/i]);

  await form.getByLabel("Version").fill("soon");
  await form.getByLabel("replicas").fill("3");
  await form.getByLabel("Tell the team").selectOption("Yes");
  await button(form, "Submit").click();
  await expect(form.getByLabel("Version")).toHaveAccessibleDescription(/must match the pattern/);
  await expect(ui.pending).toHaveCount(2);

  await form.getByLabel("Version").fill("v2");
  await button(form, "Submit").click();
  const second = await model.next();
  expect(JSON.parse(second.result?.match(/\{.*\}/s)?.[0] ?? "")).toEqual({ version: "v2", replicas: 3, notify: true });
  expect(second.said).toEqual(["Review the project", "Skip the changelog", "Friday is frozen"]);
  await expect(ui.pending).toHaveCount(0);
  await expect(form).toHaveCount(0);
});

test("a form says by each field what is missing, and gives nested values and lists", async ({ ui, model, step }) => {
  const form = ui.region("Form");
  const text = { type: "string" };
  const properties = {
    owner: { type: "object", required: ["name"], properties: { name: text } },
    proxy: { type: "object", required: ["host"], properties: { host: text, secure: { type: "boolean" } } },
    regions: { type: "array", items: { enum: ["east", "west"] } },
    tags: { type: "array", items: text },
    ports: { type: "array", items: { type: "integer" } },
    users: { type: "array", items: { type: "object", required: ["id"], properties: { id: text, role: { enum: ["admin", "guest"] } } } },
  };
  step.call(["request_user_input", { title: "Deploy", schema: { type: "object", required: ["owner"], properties } }]);
  await form.getByLabel("west").check();
  await form.getByLabel("tags").fill("a\n\nb\n");
  await form.getByLabel("ports").fill("[80,");
  await button(form, "Submit").click();
  await expect(form.getByRole("alert")).toHaveCount(2);
  await expect(form.getByLabel("name")).toBeFocused();
  await expect(form.getByLabel("name")).toHaveAccessibleDescription("Fill this in: it is required.");
  await expect(form.getByLabel("ports")).toHaveAccessibleDescription(/not valid JSON/);

  for (const [label, entry, words] of [
    ["ports", "80", "This must be a list, in square brackets."],
    ["ports", '[80, "http"]', "“http” must be a whole number."],
    ["users", "[{}]", "“{}” needs the field “id”."],
    ["users", '[{"id": "a", "role": "root"}]', "“role” must be one of: admin, guest."],
  ]) {
    await form.getByLabel(label).fill(entry);
    await button(form, "Submit").click();
    await expect(form.getByLabel(label)).toHaveAccessibleDescription(`${words} As JSON.`);
  }

  await form.getByLabel("users").fill("");
  await form.getByLabel("name").fill("ops");
  await form.getByLabel("ports").fill("[80, 443]");
  await button(form, "Submit").click();
  const values = JSON.parse((await model.next()).result?.match(/\{.*\}/s)?.[0] ?? "");
  expect(values).toEqual({ owner: { name: "ops" }, regions: ["west"], tags: ["a", "b"], ports: [80, 443] });
});

test("a long integer keeps its digits in a call's input and in a form", async ({ ui, model, step }) => {
  const id = "1850000000000000123";
  step.call(["write_file", `{"path": "a", "content": ${id}}`]);
  const second = await model.next();
  await expect(ui.calls).toContainText(id);

  second.call(["request_user_input", { title: "Order", schema: { type: "object", properties: { one: { type: "integer" }, many: { type: "array" } } } }]);
  const form = ui.region("Form");
  await form.getByLabel("one").fill(id);
  await form.getByLabel("many").fill(`[${id}]`);
  await button(form, "Submit").click();
  expect((await model.next()).result).toContain(`{"one":${id},"many":[${id}]}`);
});

test("a form sends the defaults that were unticked as such", async ({ ui, model, step }) => {
  const form = ui.region("Form");
  const group = (name: string, initial: boolean) => ({ type: "object", properties: { [name]: { type: "boolean", default: initial } } });
  const properties = {
    options: group("announce", true),
    danger: group("force", false),
    regions: { type: "array", items: { enum: ["east", "west"] }, default: ["west"] },
  };
  step.call(["request_user_input", { title: "Deploy", schema: { type: "object", properties } }]);
  await form.getByLabel("force").check();
  for (const label of ["announce", "force", "west"]) await form.getByLabel(label).uncheck();
  await button(form, "Submit").click();
  expect(JSON.parse((await model.next()).result?.match(/\{.*\}/s)?.[0] ?? "")).toEqual({ options: { announce: false }, regions: [] });
});
