import { request as forward } from "node:http";
import { pipeline } from "node:stream";
import { test as base, expect } from "@playwright/test";
import { button, Console, textbox } from "./support/console";
import { listen, Model } from "./support/model";
import { startPostgres } from "./support/postgres";
import { Server } from "./support/server";

type Cluster = { model: Model; replicas: Server[]; link: string };

/** Two replicas on one database, behind a balancer that sends each request to the next of `replicas`. */
const test = base.extend<{ cluster: Cluster }>({
  // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from this pattern.
  cluster: async ({}, use) => {
    const model = new Model();
    const host = await listen(model.serve);
    const database = startPostgres();
    const servers = [1, 2].map(() => new Server(["--model", "openai-compatible/scripted", "--base-url", host.url, "--grace", "100ms", "--db", database.url]));
    const replicas = [...servers];
    let requests = 0;
    const balancer = await listen((request, response) => {
      const { method, headers, url } = request;
      const sent = forward(replicas[requests++ % replicas.length].origin + url, { method, headers, agent: false }, (reply) => {
        response.writeHead(reply.statusCode as number, reply.headers).flushHeaders();
        pipeline(reply, response, () => {});
      });
      request.pipe(sent.on("error", () => response.destroy()));
    });
    try {
      await Promise.all(servers.map((server) => server.start()));
      await use({ model, replicas, link: `${balancer.url}/#token=${encodeURIComponent(servers[0].token)}` });
    } finally {
      balancer.close();
      host.close();
      await Promise.all(servers.map((server) => server.remove()));
      database.remove();
    }
  },
});

test("the main flows work across two replicas, and go on when one is killed", async ({ page, cluster: { model, replicas, link } }) => {
  test.slow();
  const ui = new Console(page);
  await page.goto(link);
  await ui.send("Review the project");
  const step = await model.next();
  step.say("Looking. ");
  await expect(ui.conversation).toContainText("Looking.");
  await ui.send("Mind the pears");
  await ui.sendWith("Queue", "Then sum up");
  await expect(ui.pending).toHaveText([/Mind the pears/, /Then sum up/]);
  step.answer("Done looking.");

  const second = await model.next();
  expect(second.said).toEqual(["Review the project", "Mind the pears"]);
  second.call(["run_command", { command: "echo ripe" }]);
  await expect(ui.sessions.getByRole("list", { name: "Needs you" })).toContainText("Review the project");
  await button(ui.region("Approval"), "Approve").click();
  expect((await model.next()).result).toContain("ripe");
  await ui.button("Stop").click();
  await expect(ui.region("Stop report")).toContainText("Then sum up");

  await replicas.shift()?.kill("SIGKILL");
  await button(ui.region("Stop report"), "Resume").click();
  (await model.next()).answer("Summed up.");
  await expect(ui.conversation).toContainText("Turn 2 completed");
  await expect(ui.conversation.getByRole("article")).toHaveText([/Review the project/, /Looking\. Done looking\./, /Mind the pears/, /echo ripe/, /Then sum up/, /Summed up/]);

  await button(ui.message("Then sum up"), "Edit or rewind").click();
  await textbox(page, "New wording").fill("Then count");
  await ui.button("Rewind and send").click();
  expect((await model.next()).said).toEqual(["Review the project", "Mind the pears", "Then count"]);
  await replicas[0].api("PUT", "later", { title: "Made elsewhere" });
  await expect(ui.sessions).toContainText("Made elsewhere");
});
