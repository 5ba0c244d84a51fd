import { button, Console, expect, readNotes, test } from "./support/fixtures";

test("subagents show where they are and which steers they have read, beside a side question and a notify", async ({ page, ui, model, server, step }) => {
  step.call(["delegate", { task: "Count the pears" }], ["delegate", { task: "Count the plums" }]);
  const children = [await model.next(), await model.next()];
  const [pears, plums] = ["pears", "plums"].map((fruit) => children.find((child) => child.texts("user").join().includes(`Count the ${fruit}`)));
  pears?.begin(["read_file", { path: "pears.txt" }]);
  plums?.call(readNotes);
  const counting = await model.next();
  await expect(ui.calls).toContainText(["Writing a call: read_file pears.txt", "Last call: read_file notes.txt"]);

  await ui.send("Ripe ones only");
  await expect(ui.calls).toContainText(["Has a steer to read", "Has a steer to read"]);
  counting.call(readNotes);
  await model.next();
  await expect(ui.calls).toContainText(["Has a steer to read", "Has read the steer “Ripe ones only”"]);

  const session = await ui.session();
  const aside = page.getByRole("article", { name: "Side question" });
  for (const [i, word] of ["Halfway", "Nearly"].entries()) {
    await server.api("POST", `${session}/messages`, { mode: "aside", text: "How far?" });
    const answer = await model.next();
    answer.say(word);
    await expect(aside.nth(i).locator(".markdown")).toHaveText(word);
    answer.answer(" there.");
    await expect(aside.nth(i)).toHaveAttribute("aria-busy", "false");
    await expect(aside.nth(i).locator(".markdown")).toHaveText(`${word} there.`);
  }

  await server.api("POST", "shop/messages", { text: "Wait for the payment" });
  (await model.next()).answer("Waiting.");
  await server.api("POST", "shop/messages", { mode: "notify", sender: "bank", text: "Payment cleared" });
  await page.goto(`${server.origin}/#session=shop`);
  await expect(ui.message("Payment cleared")).toContainText("a notification from bank");
  await expect(ui.message("Payment cleared").getByRole("button")).toHaveCount(0);
});

test("a deferred call is listed until it is cancelled, and a turn's output is shown", async ({ page, server }) => {
  await server.api("PUT", "refund", { agent: "external" });
  const deferThen = async (ending: string, body: object) => {
    await server.api("POST", "refund/messages", { text: "Refund order 7" });
    const { lease } = await server.request("POST", "work", { session: "refund" });
    const work = (path: string, body: object = {}) => server.request("POST", `leases/${lease}/${path}`, body);
    const { step } = await work("next");
    const { calls } = await work(`steps/${step}/reply`, { calls: [{ id: "c1", tool: "refund", input: {}, effect: "write" }] });
    await work(`steps/${step}/calls/${calls[0]}/start`);
    await work(`steps/${step}/calls/${calls[0]}/defer`, { note: "The bank has it.", timeout: 3600 });
    await work(ending, body);
  };
  await deferThen("end", { output: { refunded: 40 } });

  const ui = new Console(page);
  await page.goto(`${server.link}&session=refund`);
  await expect(ui.region("Output of turn 1")).toContainText('"refunded": 40');
  const waiting = ui.region("In the background");
  await expect(waiting).toContainText(/refund The bank has it.*waits for another system until/);
  await button(waiting, "Cancel call").click();
  await expect(waiting).toHaveCount(0);
  await expect(ui.calls).toContainText("was deferred");

  await deferThen("fail", { reason: "no quota" });
  await expect(ui.region("Turn report")).toContainText(/Handed over\s*refund.*deferred\s*Cut\s*No calls/);
});

test("a phone shows a whole command, and folds the picture", async ({ page, ui, step }) => {
  await page.setViewportSize({ width: 360, height: 740 });
  step.call(["run_command", { command: "go test ./internal/machine -run TestTheGate" }]);
  await ui.sendWith("Queue", "Then lint");
  const gist = ui.calls.locator(".gist");
  await expect(gist).toContainText("TestTheGate");
  expect(await gist.evaluate((box) => [box.scrollWidth - box.clientWidth, box.scrollHeight - box.clientHeight])).toEqual([0, 0]);
  const queued = ui.region("Turn").getByText("Then lint");
  await expect(queued).toBeHidden();
  await ui.button("1 in line").click();
  await expect(queued).toBeVisible();
});

test("a subagent's card tells of a steer that was sent straight to it", async ({ ui, model, server, step }) => {
  step.call(["delegate", { task: "Count the pears" }]);
  const child = await model.next();
  const [{ session: subagent }] = (await server.api("GET", await ui.session())).delegations;
  await server.api("POST", `${subagent}/messages`, { mode: "steer", text: "Ripe ones only" });
  await expect(ui.calls).toContainText("Has a steer to read");
  child.call(readNotes);
  await model.next();
  await expect(ui.calls).not.toContainText("Has a steer to read");
});
