import type { Page } from "@playwright/test";

export const cuts = ["before", "after"] as const;

/** Cuts the connection of the matching requests, before or after the server has them. */
export function cut(page: Page, url: string, when: (typeof cuts)[number]) {
  return page.route(url, async (route) => {
    if (when === "after") await route.fetch();
    await route.abort();
  });
}

/** Keeps the page from hearing of anything new, until its routes are removed. */
export async function cutView(page: Page) {
  await cut(page, "**/view?*", "before");
  await page.evaluate(() => dispatchEvent(new Event("offline")));
  await page.getByText("Reconnecting").waitFor();
}

export async function mend(page: Page) {
  await page.unrouteAll({ behavior: "wait" });
  await page.evaluate(() => dispatchEvent(new Event("online")));
}

/** Holds the matching requests back from the server, until the returned function is called. */
export async function stall(page: Page, url: string): Promise<() => void> {
  let release = () => {};
  const released = new Promise<void>((resolve) => (release = resolve));
  await page.route(url, (route) => released.then(() => route.continue()));
  return release;
}
