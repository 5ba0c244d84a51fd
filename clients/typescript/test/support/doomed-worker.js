// Runs a turn as far as the middle of its second call, and waits there to be killed.
import { tool } from "ai";
import { Client } from "steerway";
import { callOf, steered } from "steerway/ai";
import { z } from "zod";
import { frameworks } from "./frameworks.js";
import { call, scripted } from "./model.js";
import { token } from "./server.js";

const [url, session, framework, effect] = process.argv.slice(2);
let lease;
const noting = (url, init) => {
  lease ??= url.match(/.*\/leases\/[^/]+/)?.[0];
  return fetch(url, init);
};
const model = scripted([call("reserve"), call("charge"), call("ship")]);
const tools = {
  reserve: tool({ inputSchema: z.object({}), execute: () => "reserved" }),
  charge: tool({ inputSchema: z.object({}), execute: (_, options) => new Promise(() => process.send({ key: callOf(options).key, lease })) }),
  ship: tool({ inputSchema: z.object({}), execute: () => "shipped" }),
};
const loop = (turn) => frameworks[framework]({ model, ...steered(turn, { tools, effects: { charge: effect } }) });
await new Client({ url, token, fetch: noting }).session(session).run(loop, { message: "Order it." });
