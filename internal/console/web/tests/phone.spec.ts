import { button, expect, test } from "./support/fixtures";

test.use({ viewport: { width: 360, height: 640 }, hasTouch: true, isMobile: true });

test("on a phone Enter is a new line, the pending list does not scroll, and a stop's report can be read", async ({ page, ui, model }) => {
  await ui.composer.fill("Deploy");
  await page.keyboard.press("Enter");
  await page.keyboard.type("carefully");
  await ui.accepted(() => ui.button("Queue").tap());
  const step = await model.next();
  expect(step.said).toEqual(["Deploy\ncarefully"]);
  step.call(["run_command", { command: "printf 'start%s\\n' ed; tail -f /dev/null # deploy to production" }]);
  await button(ui.region("Approval"), "Approve").tap();
  await expect(ui.calls).toContainText("started");
  for (const text of ["one", "two", "three", "four"]) await ui.sendWith("Queue", text);
  await expect(ui.pending).toHaveCount(4);
  expect(await page.getByRole("list", { name: "Pending messages" }).evaluate((list) => getComputedStyle(list).overflowY)).toBe("visible");

  await ui.button("Stop").tap();
  const toCheck = ui.region("Stop report").locator("dt.warning + dd");
  await expect(toCheck).toBeInViewport({ ratio: 0.99 });
  expect(await toCheck.locator(".gist").evaluate((gist) => gist.scrollWidth - gist.clientWidth)).toBe(0);
  await ui.button("Show 4 pending messages").tap();
  await expect(ui.pending).toHaveCount(4);
});
