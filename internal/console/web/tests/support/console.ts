import { expect, type Locator, type Page } from "@playwright/test";

export function button(within: Page | Locator, name: string) {
  return within.getByRole("button", { name, exact: true });
}

export function textbox(within: Page | Locator, name: string) {
  return within.getByRole("textbox", { name, exact: true });
}

/** The page's parts, by the names that a screen reader gives them. */
export class Console {
  constructor(readonly page: Page) {}

  get composer() {
    return textbox(this.page, "Message");
  }

  get sessions() {
    return this.page.getByRole("navigation", { name: "Sessions" });
  }

  get conversation() {
    return this.page.getByRole("log", { name: "Conversation" });
  }

  get pending() {
    return this.page.getByRole("list", { name: "Pending messages" }).getByRole("listitem");
  }

  get unconfirmed() {
    return this.region("Unconfirmed message");
  }

  get delivered() {
    return this.conversation.locator("article[data-message]");
  }

  get calls() {
    return this.conversation.locator("article[data-call]");
  }

  /** Waits for the address to name the session, which is some time after its first message is accepted. */
  async session() {
    await expect(this.page).toHaveURL(/#session=/);
    return decodeURIComponent(this.page.url().split("#session=")[1]);
  }

  bubble(text: string) {
    return this.pending.filter({ hasText: text });
  }

  message(text: string) {
    return this.delivered.filter({ hasText: text });
  }

  region(name: string) {
    return this.page.getByRole("region", { name, exact: true });
  }

  button(name: string) {
    return button(this.page, name);
  }

  /** Sends without waiting for the server. */
  async type(text: string, key = "Enter") {
    await this.composer.fill(text);
    await this.composer.press(key);
  }

  /** Chooses from the composer's menu. */
  async choose(name: string) {
    await this.button("More ways to send").click();
    await this.button(name).click();
  }

  send(text: string, key = "Enter") {
    return this.store(text, () => this.composer.press(key));
  }

  sendWith(name: string, text: string) {
    return this.store(text, () => this.button(name).click());
  }

  /** Waits for the server's receipt, as the page shows a message before it has one. */
  async accepted(send: () => Promise<void>) {
    const [response] = await Promise.all([this.page.waitForResponse("**/messages"), send()]);
    expect(response.ok()).toBe(true);
  }

  private async store(text: string, send: () => Promise<void>) {
    await this.composer.fill(text);
    await this.accepted(send);
    await expect(this.composer).toHaveValue("");
  }
}
