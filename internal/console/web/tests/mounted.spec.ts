import { expect, test, textbox } from "./support/fixtures";

test.use({ command: "mounted" });

test("under a prefix, the console works and shows what a hook rejected", async ({ page, ui, model, server, step }) => {
  await ui.send("My password is plum");
  await ui.send("Mind the pears");
  step.answer("Looked.");
  const second = await model.next();
  expect(second.said).toEqual(["Review the project", "Mind the pears"]);
  second.answer("Minded.");
  await expect(ui.conversation).toContainText("Minded.");
  await page.reload();
  expect(new URL(page.url()).pathname).toBe("/team/agent/");
  await expect(ui.conversation.getByRole("article")).toHaveText([/Review/, /Looked/, /plum.*Rejected.*it holds a secret/, /pears/, /Minded/]);
  await expect(ui.pending).toHaveCount(0);
  await expect(ui.sessions.getByRole("link")).toHaveCount(1);

  // A server under another prefix gets neither this one's token nor what was typed for it.
  const session = await ui.session();
  await ui.composer.fill("Half a thought");
  await page.goto(`${server.origin}/other/#session=${session}`);
  await expect(textbox(page, "Token")).toBeVisible();
  await expect(page.getByRole("alert")).toHaveCount(0);
  await textbox(page, "Token").fill(`another-${server.token}`);
  await ui.button("Connect").click();
  await expect(ui.composer).toHaveValue("");
});
