import type { Request } from "@playwright/test";
import { button, Console, expect, readNotes, test, textbox } from "./support/fixtures";

test("a wrong token asks for the right one", async ({ page, server }) => {
  await server.api("PUT", "notes", { title: "Private notes" });
  await page.goto(`${server.origin}/#token=wrong`);
  await expect(page.getByRole("main")).toContainText("steerway console");
  await textbox(page, "Token").fill(` ${server.token} `);
  await button(page, "Connect").click();
  await expect(new Console(page).sessions).toContainText("Private notes");
});

test("Change token hangs up at once, so that nothing is asked without a token", async ({ page, server }) => {
  const asked: Request[] = [];
  page.on("request", (request) => asked.push(request));
  await server.api("PUT", "notes", { title: "Private notes" });
  await page.goto(`${server.link}&session=notes`);
  await expect(page.locator("header")).toContainText("Private notes");
  // Whatever the page leaves for its next frame now never happens.
  await page.evaluate("requestAnimationFrame = setTimeout = () => 0");
  await button(page, "Change token").click();
  await expect.poll(() => asked.find((request) => request.url().includes("/view"))?.failure()).toBeTruthy();
});

test("a crash mid-stream is shown, and heals with nothing missed or doubled", async ({ page, ui, model, server, step }) => {
  step.say("First the notes.");
  step.call(readNotes);
  (await model.next()).say("Words that the crash takes");
  await expect(ui.conversation).toContainText("Words that the crash takes");
  await ui.send("Mind the pears");
  await ui.sendWith("Queue", "Then sum up");

  const reconnecting = page.getByRole("status").filter({ hasText: "Reconnecting" });
  await server.kill("SIGKILL");
  await expect(reconnecting).toBeVisible();
  await server.start();
  const retried = await model.next();
  expect(retried.said).toEqual(["Review the project", "Mind the pears"]);
  retried.say("Après le café, ");
  await expect(ui.conversation).toContainText("Après le café,");
  await expect(reconnecting).toHaveCount(0);
  retried.answer("pears.");
  (await model.next()).answer("Summed up.");

  const thread = [/Review the project/, /First the notes/, /notes\.txt/, /Mind the pears/, /Après le café, pears\./, /Then sum up/, /Summed up/];
  await expect(ui.conversation.getByRole("article")).toHaveText(thread);
  await expect(ui.conversation).not.toContainText("Words that the crash takes");
  await expect(ui.pending).toHaveCount(0);
  await page.reload();
  await expect(ui.conversation.getByRole("article")).toHaveText(thread);
});

test("an external agent's turn says so while no worker has it", async ({ page, server }) => {
  await server.api("PUT", "outside", { agent: "external" });
  await page.goto(`${server.link}&session=outside`);
  const ui = new Console(page);
  await ui.send("Anyone there?");
  await expect(ui.region("Turn")).toContainText("Turn 1 waits for a worker");
  await expect(ui.bubble("Anyone there?")).toContainText("Waiting for the agent to pick it up");
  await server.request("POST", "work", { session: "outside" });
  await expect(ui.region("Turn")).toContainText("Turn 1 is under way");
});

test("two tabs agree, though one joins mid-stream", async ({ context, ui, model, server, step }) => {
  step.say("Déjà vu ");
  await ui.send("From the first tab");
  const other = new Console(await context.newPage());
  await other.page.goto(`${server.link}&session=${await ui.session()}`);
  await expect(other.conversation).toContainText("Déjà vu");
  step.say("all over.");
  await other.sendWith("Queue", "From the second tab");
  for (const tab of [ui, other]) {
    await expect(tab.pending).toHaveText([/first tab/, /second tab/]);
    await expect(tab.conversation).toContainText("Déjà vu all over.");
  }

  await button(ui.bubble("second tab"), "Cancel message").click();
  for (const tab of [ui, other]) await expect(tab.pending).toHaveText([/first tab/]);
  step.call(["run_command", { command: "true" }]);
  const second = await model.next();
  second.call(["run_command", { command: "true" }]);
  await expect(ui.region("Approval")).toBeVisible();
  await button(other.region("Approval"), "Approve").click();
  (await model.next()).answer("Finished.");
  for (const tab of [ui, other]) {
    await expect(tab.conversation).toContainText("Finished.");
    await expect(tab.calls).toContainText([/skipped/i, /completed|done/i]);
    await expect(tab.delivered).toHaveText([/Review the project/, /first tab/]);
    await expect(tab.pending).toHaveCount(0);
    await expect(tab.region("Approval")).toHaveCount(0);
  }
});

test("a session of 10,000 events opens on its latest page, and still streams", async ({ page, model, server }) => {
  test.slow();
  let turn = 0;
  model.script = (step) => {
    if (step.said.length > turn) {
      turn++;
      step.call(...Array.from({ length: 100 }, () => readNotes));
    } else step.answer(`Answer ${turn}.`);
  };
  while (turn === 0 || (await server.api("GET", "long")).seq < 10_000) {
    const { id } = await server.api("POST", "long/messages", { text: `Task ${turn + 1}.` });
    await server.api("GET", `long/messages/${id}?wait=done`);
  }
  model.script = undefined;

  const ui = new Console(page);
  await page.goto(`${server.link}&session=long`);
  await expect(ui.conversation.getByText(`Answer ${turn}.`)).toBeInViewport();
  expect(await page.locator("*").count()).toBeLessThan(10_000);
  const shown = await ui.conversation.locator("article").count();
  expect(shown).toBeLessThan(500);

  await ui.send("One more");
  const step = await model.next();
  for (let line = 1; line <= 200; line++) step.say(`Line ${line}.\n\n`);
  await expect(ui.conversation.getByText("Line 200.")).toBeInViewport();
  await page.route("**/view?*", (route) => route.abort());
  await ui.button("Load earlier").click();
  await expect(page.getByRole("alert")).toContainText("Could not load earlier");
  await page.unrouteAll();
  await ui.button("Load earlier").click();
  await expect.poll(() => ui.conversation.locator("article").count()).toBeGreaterThan(shown + 10);
  await expect(page.getByRole("alert")).toHaveCount(0);
});
