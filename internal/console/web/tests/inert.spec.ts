import { button, Console, expect, test } from "./support/fixtures";
import { listen } from "./support/model";

test("markup and escape codes stay inert wherever they are written", async ({ page, model, server }) => {
  const requested: unknown[] = [];
  const elsewhere = await listen((request, response) => {
    requested.push(request.url);
    response.end();
  });
  const short = `<img src="${elsewhere.url}/tag" onerror="alert(1)"><b id="planted">bold</b>`;
  const markup = [
    short,
    "<script>alert(2)</script>",
    `<iframe src="${elsewhere.url}/frame"></iframe><form action="${elsewhere.url}"><button id="planted">Approve</button></form>`,
    '<style>body { display: none }</style><p style="position: fixed">over</p><svg onload="alert(3)"></svg>',
    '[one](javascript:alert(4)) [two](JaVaScRiPt&#58;alert(5)) <a href="javascript:alert(6)">three</a> [four](data:text/html,x)',
    `![remote](${elsewhere.url}/image) ![local](/healthz)`,
    `\x1b[2J\x1b]8;;${elsewhere.url}\x07escape\x1b]8;;\x07 the end`,
  ].join("\n\n");
  const ui = new Console(page);

  async function expectInert() {
    const live = "#planted, iframe, img[src]:not([src^='blob:'], [src$='.svg']), script, style, [onerror], [onload], p[style]";
    await expect(page.locator("body").locator(live)).toHaveCount(0);
    const targets = await page.locator("a[href]").evaluateAll((links) => links.map((link) => (link as HTMLAnchorElement).href));
    expect(targets.filter((target) => !target.startsWith("http://"))).toEqual([]);
  }

  try {
    server.write("page.html", markup);
    await server.api("PUT", "markup", { title: short });
    await server.api("POST", "markup/messages", { text: markup });
    await page.goto(`${server.link}&session=markup`);
    const step = await model.next();
    await server.api("POST", "markup/messages", { text: markup });
    step.think(markup);
    step.say(`${markup} of the reply`);
    await expect(ui.conversation).toContainText("the end of the reply");
    await expect(ui.sessions).toContainText(short);
    await expect(ui.delivered).toContainText("<script>alert(2)</script>");
    await expect(ui.pending).toContainText(short);
    await expectInert();

    step.call(["write_file", { path: "copy.html", content: markup }], ["run_command", { command: `cat page.html # ${short}` }]);
    await expect(ui.region("Approval")).toContainText(short);
    await expectInert();
    await button(ui.region("Approval"), "Approve").click();
    (await model.next()).call(["ask_human", { question: markup }]);
    await expect(ui.region("Question")).toContainText("the end");
    for (const summary of await ui.conversation.locator("details:not([open]) > summary").elementHandles()) await summary.click();
    await expect(ui.calls.nth(1)).toContainText("<script>alert(2)</script>");
    await expectInert();
    expect(requested).toEqual([]);
  } finally {
    elsewhere.close();
  }
});
