import { Deltas } from "./deltas.js";
import { bigintAsText, messageOf } from "./errors.js";
import type { Lease, ReplyOf, Work } from "./lease.js";
import { following, onAbort, sleep, until } from "./signals.js";
import type { Entry, ToolCall } from "./types.js";

type Started = ReplyOf<"/v1/leases/{lease}/steps/{step}/calls/{id}/start">;

/** One run of a tool. */
export interface Call {
  id: string;
  tool: string;
  input: unknown;
  /** Unique to the call, and the same if it runs again after a crash. Give it to a service that takes an idempotency key. It also names the call after `defer`. */
  key: string;
  /** The id of the calling session. */
  session: string;
  /** The session's. */
  metadata: Record<string, string>;
  /** The session's setting as it was given, if it has one. */
  workspace?: string;
  /** Aborted when the call is stopped or cancelled. */
  signal: AbortSignal;
  /** Shows output to the session's watchers. It is kept if the tool throws. */
  emit(text: string): void;
  /**
   * Puts a question, or with a JSON Schema a form, to a person. The first time it throws, and the turn
   * is parked. Once there is an answer the tool runs again from its start and this returns it, so ask
   * before you act, and in the same order every time. If nobody answers in time, the call expires instead.
   */
  ask(text: string, schema?: object, options?: Timeout): NonNullable<Started["answers"]>[number];
  /**
   * Leaves the call's result to another system, which must have its `session` and `key`. Return what
   * this returns. The model reads `note`, and the conversation goes on until `session.complete` brings
   * the result. After the timeout the call is unknown. If the tool throws after all, the call fails as usual.
   */
  defer(note: string, options?: Timeout): string;
}

export interface Timeout {
  /** At most a year. */
  timeoutSeconds?: number;
}

/** What it returns is the call's output: a string as it is, anything else as JSON. If it throws, the call has failed. */
export type Tool = (call: Call) => unknown;

export interface RunCallOptions {
  /** The tools that an urgent steer need not wait for. Their results reach the model later. */
  detachable?: readonly string[];
}

/** A call is `pending` if it waits for a person or another worker, and `running` if it was detached. */
export interface CallResult {
  status: NonNullable<Entry["status"]>;
  output: string;
}

/** The server stops waiting for a stopped call after 5 s, and records it as unknown. */
const stopGrace = 6000;
/** The most characters of output that are sent, so that it fits a request. The server keeps fewer. */
const maxOutput = 2 ** 21;
/** The longest wait, in seconds. */
export const year = 366 * 24 * 3600;

export const pending: CallResult = { status: "pending", output: "The call has no result yet: it goes on when the turn does." };
const detached: CallResult = { status: "running", output: "The call is still running." };
const heldUp: CallResult = { status: "not_started", output: "The call was held up, and a steer has come since. Repeat it if it still applies." };

export async function runCall(lease: Lease, step: number, asked: ToolCall, tool: Tool, options: RunCallOptions): Promise<CallResult> {
  const path = ["steps", step, "calls", asked.id];
  // After a refusal the call would still be open, and the loop's next step would run it again.
  const post = <T>(action: string, body?: object) => lease.post<T>([...path, action], body).catch((error) => void lease.abandon(error));
  const finish = async (result: CallResult) => {
    await post("finish", { status: result.status, output: clip(result.output) });
    return result;
  };
  const malformed = malformedInput(asked);
  if (malformed) return finish({ status: "failed", output: malformed });

  const started = lease.closing.aborted ? undefined : await post<Started>("start");
  if (!started?.run) return started?.status ? { status: started.status, output: started.output ?? "" } : pending;
  if (lease.running.has(asked.id)) return detached;
  // The first answer was lost, and the request was repeated.
  if (started.steered) return finish(heldUp);

  const [ended, stopped, urgent] = [new AbortController(), new AbortController(), new AbortController()];
  onAbort(ended.signal, onAbort(lease.over, () => stopped.abort()));
  lease.watch(ended.signal, (latest) => {
    if (latest.signal === "stop" || latest.cancel?.includes(asked.id)) stopped.abort();
    else if (latest.signal === "urgent" && latest.step === step && options.detachable?.includes(asked.tool)) urgent.abort();
  });

  const run = async (): Promise<CallResult> => {
    const output = new Deltas(lease, step, { call: asked.id });
    const ending = await withinGrace(lease, stopped.signal, execute(tool, lease.work, asked, started, stopped.signal, output));
    ended.abort();
    await output.close();
    if ("status" in ending) return finish(ending);
    if ("deferral" in ending) {
      const { note } = ending.deferral;
      return lease.post([...path, "defer"], ending.deferral).then(
        () => ({ status: "deferred", output: note }),
        // The other system has the work, so the call has not simply failed.
        (error) => finish({ status: "unknown", output: `${note}\n${messageOf(error)}` }),
      );
    }
    return lease.post([...path, "ask"], { ...ending.question, answered: started.answers?.length ?? 0 }).then(
      () => pending,
      (error) => finish({ status: "failed", output: messageOf(error) }),
    );
  };
  const running = run().finally(() => lease.running.delete(asked.id));
  lease.running.set(asked.id, running);
  return (await until(urgent.signal, running)) ?? ((await post("detach")) ? detached : running);
}

/** Says what is wrong with a call whose input is not a JSON object. */
export function malformedInput({ input = null, malformed }: ToolCall): string | undefined {
  const given = malformed ?? (typeof input === "object" && !Array.isArray(input) ? undefined : JSON.stringify(input));
  return given && `The input must be a JSON object, and this is not one: ${given}`;
}

type Ending = CallResult | { question: { text: string; schema?: object; timeout?: number } } | { deferral: { note: string; timeout?: number } };

async function execute(tool: Tool, work: Work, asked: ToolCall, started: Started, signal: AbortSignal, output: Deltas): Promise<Ending> {
  if (signal.aborted) return { status: "not_started", output: "" };
  const answers = [...(started.answers ?? [])];
  let question: Ending | undefined;
  let deferral: Ending | undefined;
  const call: Call = {
    id: asked.id,
    tool: asked.tool,
    input: asked.input ?? {},
    key: started.key ?? "",
    session: work.session,
    metadata: work.metadata,
    workspace: work.workspace,
    signal,
    emit: (text) => output.write(text),
    ask(text, schema, { timeoutSeconds } = {}) {
      const answer = answers.shift();
      if (answer) return answer;
      question ??= { question: { text, schema, timeout: timeoutSeconds } };
      throw new Error("The call waits for a person, and runs again after the answer.");
    },
    defer(note, { timeoutSeconds } = {}) {
      // The other system has the work by now, so a timeout that is out of range must not fail the call.
      deferral = { deferral: { note: clip(note), timeout: timeoutSeconds && Math.min(Math.max(timeoutSeconds, 0.001), year) } };
      return note;
    },
  };
  try {
    const value = await tool(call);
    return question ?? deferral ?? { status: "completed", output: outputOf(value) };
  } catch (error) {
    if (signal.aborted) return deferral ?? { status: "interrupted", output: output.text };
    return question ?? { status: "failed", output: [output.text, messageOf(error)].filter(Boolean).join("\n") };
  }
}

/** Never throws: the tool has had its effect, and a model that heard of a failure would repeat it. */
function outputOf(value: unknown): string {
  if (typeof value === "string") return value;
  try {
    return JSON.stringify(value, bigintAsText) ?? "";
  } catch (error) {
    return `The call ran to its end, but its result cannot be written as JSON: ${messageOf(error)}`;
  }
}

/** Lets the loop go on without a tool that ignores its signal. */
async function withinGrace(lease: Lease, stopped: AbortSignal, work: Promise<Ending>): Promise<Ending> {
  const waiting = following(lease.over);
  onAbort(stopped, () => sleep(stopGrace, waiting.signal).then(() => waiting.abort()));
  const ending = await until(waiting.signal, work);
  waiting.abort();
  return ending ?? { status: "unknown", output: "" };
}

function clip(text: string): string {
  return text.length <= maxOutput ? text : `${text.slice(0, maxOutput / 2)}\n[…]\n${text.slice(-maxOutput / 2)}`;
}
