import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { button, expect, readNotes, test, textbox } from "./support/fixtures";
import { cut, cutView, mend } from "./support/network";

test.use({ permissions: ["clipboard-read", "clipboard-write"] });

test("a turn's changes are one diff, and an edit rewinds them after a dry run", async ({ page, ui, model, server, step }) => {
  const notes = () => readFileSync(join(server.workspace, "notes.txt"), "utf8");
  const edit = (old: string, word: string): [string, object] => ["edit_file", { path: "notes.txt", old, new: word }];
  step.answer("Reviewed.");
  await expect(ui.conversation).toContainText("Turn 1 completed");
  await ui.send("Make it plums");
  (await model.next()).call(readNotes, edit("apples", "pears"), edit("pears", "plums"), ["write_file", { path: "new.txt", content: "New.\n" }], ["run_command", { command: "echo sent" }]);
  await ui.button("Approve").click();
  (await model.next()).answer("Now it is plums.");

  const dialog = page.getByRole("dialog");
  await ui.button("Changes of turn 2").click();
  await expect(ui.button("Changes of turn 1")).toHaveCount(0);
  await expect(dialog.locator("ins")).toHaveText([/Count the plums/, /New/]);
  await expect(dialog.locator("del")).toHaveText([/Count the apples/]);
  await ui.button("Copy all changes").click();
  await expect.poll(() => page.evaluate("navigator.clipboard.readText()")).toMatch(/\n-Count the apples\.\n\+Count the plums\.\n--- .*\+New\.\n$/s);
  await page.keyboard.press("Escape");

  server.write("new.txt", "Mine now.\n");
  await button(ui.message("Make it plums"), "Edit or rewind").click();
  const dryRun = ui.region("What a rewind would do");
  await expect(dryRun).toContainText(/Not undone.*run_command echo sent.*Left alone.*new\.txt.*Put back.*notes\.txt/);
  await dialog.getByRole("checkbox").uncheck();
  await expect(dryRun).toContainText(/Not undone.*edit_file notes\.txt/);
  await dialog.getByRole("checkbox").check();
  await textbox(page, "New wording").fill("Make it figs");
  expect(notes()).toContain("plums");
  await ui.button("Rewind and send").click();
  const again = await model.next();
  expect(again.said).toEqual(["Review the project", "Make it figs"]);
  expect([notes(), existsSync(join(server.workspace, "new.txt"))]).toEqual(["Count the apples.\n", true]);
  again.answer("Figs.");
  await expect(dialog).toHaveCount(0);
  await expect(ui.composer).toHaveValue("");

  await page.reload();
  await expect(ui.conversation.getByRole("article")).toHaveText([/Review the project/, /Reviewed/, /Make it figs/, /Figs/]);
  await ui.conversation.getByText("The conversation was rewound").click();
  await expect(ui.conversation).toContainText("Now it is plums.");
  await expect(button(ui.message("Make it plums"), "Edit or rewind")).toHaveCount(0);

  await button(ui.message("Make it figs"), "Edit or rewind").click();
  await textbox(page, "New wording").fill("Make it dates");
  await page.reload();
  await button(ui.message("Make it figs"), "Edit or rewind").click();
  await expect(textbox(page, "New wording")).toHaveValue("Make it dates");
  await page.keyboard.press("Escape");
  await expect(ui.composer).toHaveValue("Make it dates");

  const original = await ui.session();
  await button(ui.message("Make it figs"), "Edit or rewind").click();
  await cut(page, "**/fork", "after");
  await ui.button("Fork here").click();
  await expect(dialog.getByRole("alert")).toContainText("may not have arrived");
  await mend(page);
  await ui.button("Fork here").click();
  await expect(ui.delivered).toHaveText([/imported.*Review the project/]);
  await expect(ui.conversation).toContainText("Reviewed.");
  await expect(ui.composer).toHaveValue("Make it figs");
  await page.getByRole("link", { name: "Open the original" }).click();
  await expect.poll(() => ui.session()).toBe(original);
  expect((await server.request("GET", "sessions")).sessions).toHaveLength(2);
});

test("images open at full size, files download, and both go along with an edit", async ({ page, ui, model, server }) => {
  const png = await page.screenshot({ clip: { x: 0, y: 0, width: 600, height: 400 } });
  const parts = [
    { type: "text", text: "See these" },
    { type: "image", media_type: "image/png", data: png.toString("base64") },
    { type: "file", name: "crates.txt", media_type: "text/plain", data: btoa("Twelve crates") },
  ];
  await server.api("POST", "parts/messages", { parts });
  await page.goto(`${server.origin}/#session=parts`);
  const code = 'func main() {\n\n\tprintln("<b>hi</b>") // greet\n}';
  const reply = `Like **so**:\n\n- First\n\n  \`\`\`unknown\n  plain\n  \`\`\`\n\n\`\`\`Go\n${code}\n\`\`\``;
  (await model.next()).answer(reply);

  const blocks = ui.conversation.locator(".reply pre");
  await expect(ui.conversation).toContainText("Turn 1 completed");
  expect(await blocks.allTextContents()).toEqual(["plain", code]);
  await expect(blocks.locator("[data-token]")).toHaveText(["func", '"<b>hi</b>"', "// greet"]);
  for (const [name, text] of [["Copy code", code], ["Copy reply", reply]]) {
    await ui.button(name).last().click();
    await expect.poll(() => page.evaluate("navigator.clipboard.readText()")).toBe(text);
  }

  await ui.delivered.getByRole("img").click();
  await expect.poll(async () => (await page.getByRole("dialog").getByRole("img").boundingBox())?.width).toBe(600);
  await page.keyboard.press("Escape");
  const [download] = await Promise.all([page.waitForEvent("download"), ui.delivered.getByRole("button", { name: "crates.txt" }).click()]);
  expect([download.suggestedFilename(), readFileSync(await download.path(), "utf8")]).toEqual(["crates.txt", "Twelve crates"]);

  await ui.button("Edit or rewind").click();
  await ui.button("Fork here").click();
  for (const name of ["Remove image", "Remove crates.txt"]) await expect(ui.button(name)).toBeVisible();
  await page.goBack();

  // A rewind whose reply is lost is not called refused, and its wording does not return to the box.
  await server.api("POST", "parts/messages", { text: "Go on" });
  await model.next();
  await server.api("POST", "parts/messages", { text: "Sort them" });
  await server.api("POST", "parts/messages", { text: "One is empty", mode: "inject" });
  await expect(ui.pending).toHaveCount(2);
  await button(ui.message("See these"), "Edit or rewind").click();
  await textbox(page, "New wording").fill("Count these");
  await expect(ui.region("What a rewind would do").locator("dl > *")).toHaveText(["Held until you resume", "Sort them", "Goes along with the next message", "One is empty"]);
  await cutView(page);
  await cut(page, "**/rewind", "after");
  await ui.button("Rewind and send").click();
  await expect(page.getByRole("dialog").getByRole("alert")).toContainText("may not have arrived");
  const read = (await model.next()).texts("user").join();
  expect(read).toMatch(/Count these.*image_url.*Twelve crates/s);
  expect([read.includes("One is empty"), read.includes("Sort them")]).toEqual([true, false]);
  await mend(page);
  await expect(page.getByRole("dialog")).toHaveCount(0);
  await expect(ui.composer).toHaveValue("");
});
