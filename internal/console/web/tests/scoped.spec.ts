import type { Page, Request } from "@playwright/test";
import { button, Console, expect, readNotes, test, textbox } from "./support/fixtures";
import type { Server } from "./support/server";

async function openAs(page: Page, server: Server, token: string, session = "") {
  await page.goto(`${server.origin}/#${new URLSearchParams({ token, session })}`);
  return new Console(page);
}

test("a scoped tenant steers a turn, and sees no input, output or other tenant", async ({ page, server, model }) => {
  await server.restartWith("agents:\n  default:\n    tools: [read_file, run_command]\n");
  await server.api("PUT", "globex:plans", { title: "Another tenant's plans" });
  const ui = await openAs(page, server, await server.tokenFor("ana", ["read", "send"]));
  await expect(ui.region("Your token")).toContainText("ana");
  await ui.send("Review the project");
  const step = await model.next();
  expect(await ui.session()).toMatch(/^acme:/);
  await ui.send("Mind the tests");
  await server.api("POST", `${await ui.session()}/messages`, { text: "Then lint", mode: "followup", sender: "ben" });
  await expect(button(ui.bubble("Mind the tests"), "Edit")).toBeVisible();
  await expect(ui.bubble("Then lint")).toContainText("from ben");
  await expect(ui.bubble("Then lint").getByRole("button")).toHaveCount(0);

  step.call(readNotes);
  const second = await model.next();
  expect(second.said).toEqual(["Review the project", "Mind the tests"]);
  expect(second.result).toContain("apples");
  second.call(["run_command", { command: "touch secret.txt" }]);
  await expect(ui.region("Approval")).toContainText("Waiting for someone to allow run_command");
  await expect(ui.message("Mind the tests")).toContainText("from ana");
  await expect(ui.calls).toContainText([/read_file.*details hidden.*completed/, /waiting for someone/]);
  for (const name of ["Approve", "Stop", "Pause", "Compact", "Redact"]) await expect(ui.button(name)).toHaveCount(0);
  await expect(page.locator("body")).not.toContainText(/notes\.txt|apples|secret|globex|Another tenant|undefined/);

  await page.goto(`${server.origin}/#session=globex:plans`);
  await expect(page.getByText("Session not found")).toBeVisible();
  await expect(ui.composer).toHaveCount(0);
});

test("a scoped approver sees and allows a command, but cannot answer a question", async ({ page, server, model }) => {
  await server.api("POST", "acme:job/messages", { text: "Tidy up" });
  (await model.next()).call(["run_command", { command: "touch approved.txt" }]);
  const ui = await openAs(page, server, await server.tokenFor("ops", ["read", "approve"]), "acme:job");
  await expect(ui.region("Approval")).toContainText("touch approved.txt");
  await button(ui.region("Approval"), "Approve").click();
  (await model.next()).call(["ask_human", { question: "Which branch?" }]);
  await expect(ui.calls.first()).toContainText("completed");
  await expect(ui.region("Question")).toContainText("the scope answer");
  await expect(ui.region("Question").getByRole("button")).toHaveCount(0);
  await expect(page.locator("body")).not.toContainText("Which branch?");
});

test("a scoped reader follows a session, and has no controls", async ({ page, server, model }) => {
  await server.api("POST", "acme:job/messages", { text: "Tidy up" });
  const step = await model.next();
  await server.api("POST", "acme:job/messages", { text: "Then lint", mode: "followup" });
  const ui = await openAs(page, server, await server.tokenFor("eve", ["read"]));
  await expect(page.getByText("Choose a session")).toBeVisible();
  await ui.sessions.getByRole("link").click();
  step.say("Looking around");
  await expect(ui.conversation).toContainText("Looking around");
  await server.api("POST", "acme:job/interrupt");
  await expect(ui.region("Stop report")).toContainText("Then lint");
  await expect(page.getByText("This token cannot send messages")).toBeVisible();
  await expect(page.getByRole("button", { name: /^(?!Copy reply$)/ })).toHaveText(["Change token"]);

  await ui.button("Change token").click();
  await textbox(page, "Token").fill(await server.tokenFor("bot", ["send"]));
  await ui.button("Connect").click();
  await expect(page.getByRole("alert")).toContainText("cannot read sessions");
});

test("a token with the scope stop can stop a turn, but not compact or redact", async ({ page, server, model }) => {
  await server.api("POST", "acme:job/messages", { text: "Tidy up" });
  await model.next();
  const ui = await openAs(page, server, await server.tokenFor("ops", ["read", "stop"]), "acme:job");
  await expect(ui.button("Pause")).toBeVisible();
  await ui.button("Stop").click();
  await expect(ui.region("Stop report")).toBeVisible();
  for (const name of ["Compact", "Redact"]) await expect(ui.button(name)).toHaveCount(0);
});

test("a scoped token's expiry leads to the prompt, keeps the draft and ends the requests", async ({ page, server }) => {
  const asked: Request[] = [];
  page.on("request", (request) => request.url().includes("/v1/") && asked.push(request));
  const streams = () => asked.filter((request) => request.url().includes("/view") && !request.failure()).length;
  await page.clock.install();
  await server.api("PUT", "acme:job", {});
  const ui = await openAs(page, server, await server.tokenFor("ana", ["read", "send"]), "acme:job");
  await ui.composer.fill("Half a thought");
  await expect.poll(streams).toBe(1);

  // A brief token takes the place of the page's own only now, so it cannot expire before the page is ready.
  const authorization = `Bearer ${await server.tokenFor("ana", ["read", "send"], 1)}`;
  await page.route("**/v1/**", (route) => route.continue({ headers: { authorization } }));
  await expect(async () => {
    // A change makes the page read its list again.
    await server.api("PUT", `acme:other-${asked.length}`, {});
    await expect(page.getByRole("alert")).toContainText("expired", { timeout: 500 });
  }).toPass({ timeout: 20_000 });
  await expect.poll(streams).toBe(0);
  await page.unrouteAll({ behavior: "wait" });

  asked.length = 0;
  await page.clock.runFor(60_000);
  await textbox(page, "Token").fill(await server.tokenFor("ana", ["read", "send"]));
  expect(asked.map((request) => request.url())).toEqual([]);
  await ui.button("Connect").click();
  await expect(ui.composer).toHaveValue("Half a thought");
  await ui.accepted(() => ui.composer.press("Enter"));
  await expect(ui.message("Half a thought")).toBeVisible();
});

test("a scoped reader is told that a summary and a subagent's words are hidden", async ({ page, server, model }) => {
  await server.api("POST", "acme:job/messages", { text: "Tidy up" });
  const ui = await openAs(page, server, await server.tokenFor("eve", ["read"]), "acme:job");
  (await model.next()).call(["delegate", { task: "Count the pears" }]);
  (await model.next()).answer("Seven pears");
  (await model.next()).answer("Tidied.");
  await expect(ui.conversation).toContainText("Turn 1 completed");
  await server.api("POST", "acme:job/compact");
  (await model.nextSummary()).answer("The pears were counted.");
  await expect(ui.conversation).toContainText("The summary is shown only with the scope inspect");

  await page.getByRole("link", { name: "Open subagent" }).click();
  await expect(ui.delivered).toContainText("task is shown only with the scope inspect");
  await expect(ui.conversation).toContainText("Turn 1 completed");
  await expect(page.locator("body")).not.toContainText("pears");
});

test("a scoped reader is told that a redacted message is hidden", async ({ page, server, model }) => {
  await server.api("POST", "acme:job/messages", { id: "m", text: "My password is plum" });
  (await model.next()).answer("Noted.");
  await server.api("POST", "acme:job/messages/m/redact");
  const ui = await openAs(page, server, await server.tokenFor("eve", ["read"]), "acme:job");
  await expect(ui.delivered).toContainText(/This is shown only with the scope inspect.*Redacted/);
  await expect(ui.conversation).toContainText("Noted.");
  await expect(page.locator("body")).not.toContainText("plum");
});
