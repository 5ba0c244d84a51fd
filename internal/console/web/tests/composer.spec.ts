import { expect, readNotes, test } from "./support/fixtures";

test("Enter and Esc during composition neither send nor stop", async ({ page, ui, model, step }) => {
  const input = await page.context().newCDPSession(page);
  await ui.composer.focus();
  await input.send("Input.imeSetComposition", { text: "にほん", selectionStart: 3, selectionEnd: 3 });
  for (const key of ["Enter", "Escape"]) await input.send("Input.dispatchKeyEvent", { type: "rawKeyDown", key, windowsVirtualKeyCode: 229 });
  await input.send("Input.insertText", { text: "日本" });
  await page.keyboard.press("Shift+Enter");
  await page.keyboard.type("Japan");
  await ui.accepted(() => page.keyboard.press("Enter"));
  step.call(readNotes);
  expect((await model.next()).said).toEqual(["Review the project", "日本\nJapan"]);
  await expect(ui.region("Stop report")).toHaveCount(0);

  await page.keyboard.press("Escape");
  await expect(ui.region("Stop report")).toBeVisible();
});

test("a pasted image can be removed, or sent and shown", async ({ page, ui, model }) => {
  for (const width of [20, 30]) {
    await ui.composer.evaluate(async (composer, width) => {
      const canvas = new OffscreenCanvas(width, 20);
      canvas.getContext("2d")?.fillRect(0, 0, 10, 10);
      const clipboardData = new DataTransfer();
      clipboardData.items.add(new File([await canvas.convertToBlob()], "image.png", { type: "image/png" }));
      composer.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true, cancelable: true }));
    }, width);
    await expect(ui.button("Remove image")).toHaveCount(width === 20 ? 1 : 2);
    // The buttons move until the image has its size.
    await expect(page.getByAltText("Attachment").nth(width === 20 ? 0 : 1)).toHaveJSProperty("naturalWidth", width);
  }
  await ui.button("Remove image").first().click();
  await ui.send("What is this?");
  expect((await model.next()).said.sort()).toEqual(["What is this?", "image_url"]);
  await expect(ui.message("What is this?").locator("img")).toHaveJSProperty("naturalWidth", 30);
  await expect(ui.button("Remove image")).toHaveCount(0);
});
