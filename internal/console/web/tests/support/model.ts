import { once } from "node:events";
import { createServer, type RequestListener, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { expect } from "@playwright/test";

type Part = { type: string; text?: string };
type Message = { role: string; content?: string | Part[] };
type Call = [tool: string, input: object | string];

/** Serves on a free loopback port. */
export async function listen(handler: RequestListener) {
  // Closing an idle connection could cut a request that is just being sent on it.
  const server = createServer({ keepAliveTimeout: 0 }, handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
}

/** A request to the model. It holds its turn until the test ends the reply. */
export class Step {
  constructor(
    private readonly messages: Message[],
    private readonly response: ServerResponse,
  ) {
    response.setHeader("Content-Type", "text/event-stream");
  }

  /** Every part that the request has under a role; an image reads as "image_url". */
  texts(role: string): string[] {
    return this.messages
      .filter((message) => message.role === role)
      .flatMap(({ content }) => (Array.isArray(content) ? content.map((part) => part.text ?? part.type) : (content ?? [])));
  }

  /** What people said, without the runtime's notices. */
  get said(): string[] {
    return this.texts("user").filter((text) => !text.startsWith("["));
  }

  get result(): string | undefined {
    return this.texts("tool").at(-1);
  }

  say(content: string) {
    this.frame({ delta: { content } });
  }

  think(reasoning_content: string) {
    this.frame({ delta: { reasoning_content } });
  }

  answer(text: string) {
    this.say(text);
    this.end("stop");
  }

  refuse(status: number, message: string, headers = {}) {
    this.response.writeHead(status, { "Content-Type": "application/json", ...headers }).end(JSON.stringify({ error: { message } }));
  }

  call(...calls: Call[]) {
    this.begin(...calls);
    this.end("tool_calls");
  }

  /** Streams calls, of which the last may be unfinished, and leaves the reply open. */
  begin(...calls: Call[]) {
    const tool_calls = calls.map(([name, input], index) => ({
      index,
      id: `c${this.messages.length}_${index}`,
      type: "function",
      function: { name, arguments: typeof input === "string" ? input : JSON.stringify(input) },
    }));
    this.frame({ delta: { tool_calls } });
  }

  private frame(choice: object) {
    this.response.write(`data: ${JSON.stringify({ choices: [choice] })}\n\n`);
  }

  private end(finish_reason: string) {
    this.frame({ delta: {}, finish_reason });
    this.response.end("data: [DONE]\n\n");
  }
}

/** A Chat Completions host whose replies a test writes. */
export class Model {
  url = "";
  /** While set, it gets the requests in place of next. */
  script?: (step: Step) => void;
  private readonly waiting: Step[] = [];

  readonly serve: RequestListener = async (request, response) => {
    const body = await json(request).catch(() => undefined);
    if (!body) return; // its sender was killed
    const step = new Step((body as { messages: Message[] }).messages, response);
    if (this.script) this.script(step);
    else this.waiting.push(step);
  };

  async next(): Promise<Step> {
    await expect.poll(() => this.waiting.length, { message: "the model is asked", intervals: [10] }).toBeGreaterThan(0);
    return this.waiting.shift() as Step;
  }

  async nextSummary(): Promise<Step> {
    const step = await this.next();
    expect(step.texts("user")).toEqual([expect.stringContaining("Write the summary now")]);
    return step;
  }
}
