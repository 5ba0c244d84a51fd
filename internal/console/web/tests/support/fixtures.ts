import { test as base, expect } from "@playwright/test";
import { Console } from "./console";
import { listen, Model, type Step } from "./model";
import { Server } from "./server";

export { button, Console, textbox } from "./console";
export { expect };

type Fixtures = {
  /** The program that serves: the command, or the one in testdata. */
  command: "steerway" | "mounted";
  model: Model;
  server: Server;
  /** The console, opened by the link that the server printed. */
  ui: Console;
  /** The first step of a turn that was begun in the console with "Review the project". */
  step: Step;
};

export const test = base.extend<Fixtures>({
  command: ["steerway", { option: true }],

  // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from this pattern.
  model: async ({}, use) => {
    const model = new Model();
    const host = await listen(model.serve);
    model.url = host.url;
    await use(model);
    host.close();
  },

  server: async ({ model, command }, use) => {
    const server = new Server(["--model", "openai-compatible/scripted", "--grace", "100ms", "--base-url", model.url], command);
    server.write("notes.txt", "Count the apples.\n");
    await server.start();
    await use(server);
    await server.remove();
  },

  // Every test also checks that its pages throw nothing, keep to the content
  // security policy, and ask nothing of another origin.
  context: async ({ context, server }, use) => {
    const faults: string[] = [];
    context.on("weberror", (error) => faults.push(`error: ${error.error().stack}`));
    context.on("dialog", (dialog) => {
      if (dialog.type() === "beforeunload") return dialog.accept();
      faults.push(`dialog: ${dialog.message()}`);
      return dialog.dismiss();
    });
    context.on("request", (request) => {
      if (new URL(request.url()).origin !== server.origin) faults.push(`request: ${request.url()}`);
    });
    context.on("console", (message) => {
      if (/Content.Security.Policy/i.test(message.text())) faults.push(`policy: ${message.text()}`);
    });
    await use(context);
    expect(faults).toEqual([]);
  },

  ui: async ({ page, server }, use) => {
    await page.goto(server.link);
    await use(new Console(page));
  },

  step: async ({ ui, model }, use) => {
    await ui.send("Review the project");
    await use(await model.next());
  },
});

export const readNotes: [string, object] = ["read_file", { path: "notes.txt" }];

/** A command that prints "started", and then runs until it is ended. */
export const endless: [string, object] = ["run_command", { command: "printf 'start%s\\n' ed; tail -f /dev/null" }];

export const releaseForm: [string, object] = [
  "request_user_input",
  {
    title: "Plan the release",
    schema: {
      type: "object",
      required: ["version"],
      properties: {
        version: { type: "string", title: "Version", pattern: "^v[0-9]+$" },
        replicas: { type: "integer" },
        notify: { type: "boolean", title: "Tell the team" },
      },
    },
  },
];
