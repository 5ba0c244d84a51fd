import { asSchema, InvalidToolInputError, NoSuchToolError, type Tool, type ToolSet } from "ai";
import { type Call, malformedInput } from "../call.js";
import { messageOf } from "../errors.js";
import { following, onAbort } from "../signals.js";
import type { Step } from "../step.js";
import type { ToolCall } from "../types.js";
import { ParsedInputs } from "./inputs.js";
import { messagesOf } from "./messages.js";

type ToolExecutionOptions = Parameters<NonNullable<Tool["execute"]>>[1];

const changedInput =
  "The application changed this call's input after it was recorded, so it did not run. Its developer must move that change from experimental_refineToolInput, or another callback, into the tool's inputSchema.";

const calls = new WeakMap<AbortSignal, Call>();

/** Steerway's side of the call that a tool's `execute` is running: its `key`, `session`, `emit`, `ask` and `defer`. */
export function callOf({ abortSignal }: { abortSignal?: AbortSignal }): Call {
  const call = abortSignal && calls.get(abortSignal);
  if (!call) throw new TypeError("callOf needs the second argument of the execute of a tool that was given to steered()");
  return call;
}

/**
 * Notices a `toolApproval` that was given to the framework and not to `steered`. The framework would hold a call back
 * where Steerway cannot see it. It asks a tool's `needsApproval` about every valid call, unless a `toolApproval` covers that call.
 */
export class ApprovalCheck {
  /** The valid calls of the open step that the framework has not asked about, in order: each one's tool, by its id. */
  readonly #unasked = new Map<string, string>();
  #order: string[] = [];

  expect(calls: readonly ToolCall[]): void {
    this.#unasked.clear();
    this.#order = calls.map((call) => call.id);
    for (const { id, tool } of calls) this.#unasked.set(id, tool);
  }

  noteAsked(id: string): void {
    this.#unasked.delete(id);
  }

  /** Throws if the framework has passed over a call. With `upTo`, later calls do not count, since a stream may not have reached them. */
  verify(upTo?: string): void {
    const due = upTo === undefined ? this.#order : this.#order.slice(0, this.#order.indexOf(upTo) + 1);
    const tool = due.map((id) => this.#unasked.get(id)).find(Boolean);
    if (tool) throw new TypeError(`the AI SDK kept a call of "${tool}" from Steerway: give toolApproval to steered(), leave out experimental_refineToolInput, and read a stream to its end`);
  }
}

/** Returns the tools, with each run only once Steerway has started its call. */
export function gated<Tools extends ToolSet>(tools: Tools, openStep: () => Step, check: ApprovalCheck, detachable?: readonly string[]): Tools {
  const entries = Object.entries(tools).map(([name, tool]: [string, Tool]) => {
    if (!tool.execute) {
      if (tool.type === "provider") return [name, tool];
      throw new TypeError(`the tool "${name}" has no execute; give it one, which can ask a person with callOf(options).ask`);
    }
    // The framework replaces the search's `execute`, and forgets what it has found whenever the loop is called again.
    if (Symbol.for("vercel.ai.toolSearch") in tool) throw new TypeError(`the tool "${name}" is a toolSearch(), which would run outside Steerway; choose tools with activeTools`);
    const parsed = new ParsedInputs(tool.inputSchema);
    const execute = async (input: unknown, options: ToolExecutionOptions) => {
      check.verify(options.toolCallId);
      const step = openStep();
      const logged = step.calls.find(({ id }) => id === options.toolCallId);
      if (!logged || parsed.has(logged.input ?? {}, input)) return run(tool, step, input, options, detachable);
      await step.refuse(logged.id, changedInput);
      throw new Error(changedInput);
    };
    const needsApproval = (_: unknown, { toolCallId }: { toolCallId: string }) => {
      check.noteAsked(toolCallId);
      return false;
    };
    // Approvals and what the model reads are both in the log, so the framework must not make its own.
    return [name, { ...tool, inputSchema: parsed.schema, execute, needsApproval, toModelOutput: undefined }];
  });
  return Object.fromEntries(entries);
}

async function run(tool: Tool, step: Step, input: unknown, options: ToolExecutionOptions, detachable?: readonly string[]): Promise<unknown> {
  let ran: { output: unknown } | { error: unknown } | undefined;
  const execute = async (call: Call): Promise<unknown> => {
    const control = following(call.signal);
    const unlisten = onAbort(options.abortSignal, () => control.abort(options.abortSignal?.reason));
    const abortSignal = control.signal;
    let deferred = false;
    calls.set(abortSignal, {
      ...call,
      defer(note, timeout) {
        deferred = true;
        return call.defer(note, timeout);
      },
    });
    try {
      const output = await lastOf(tool.execute?.(input, { ...options, abortSignal, messages: messagesOf(step.history) }));
      ran = { output };
      // A deferral's note is not the tool's output, and toModelOutput could take it for a failure.
      return deferred ? output : await forModel(tool, options.toolCallId, input, output);
    } catch (error) {
      ran = { error };
      throw error;
    } finally {
      unlisten();
    }
  };
  const { status, output } = await step.runCall(options.toolCallId, execute, { detachable });
  if (status === "completed" || status === "deferred") return ran && "output" in ran && isJson(ran.output) ? ran.output : output;
  throw status === "failed" && ran && "error" in ran && (ran.error instanceof Error || isJson(ran.error)) ? ran.error : new Error(output || `The call's status is ${status}.`);
}

/** The framework throws on any other output, which would fail the turn. */
function isJson(output: unknown): boolean {
  try {
    JSON.stringify(output);
    return true;
  } catch {
    return false;
  }
}

async function lastOf(result: unknown): Promise<unknown> {
  if (!(Symbol.asyncIterator in Object(result))) return result;
  let last: unknown;
  for await (const value of result as AsyncIterable<unknown>) last = value;
  return last;
}

async function forModel(tool: Tool, toolCallId: string, input: unknown, output: unknown): Promise<unknown> {
  if (!tool.toModelOutput) return output;
  let shown: Awaited<ReturnType<typeof tool.toModelOutput>>;
  try {
    shown = await tool.toModelOutput({ toolCallId, input, output });
  } catch (error) {
    // A model that heard of a failure would repeat the call. Nor may it read the output, which toModelOutput may be there to hide.
    return `The call ran to its end, but its result cannot be shown: ${messageOf(error)}`;
  }
  switch (shown.type) {
    case "text":
    case "json":
      return shown.value;
    case "content":
      return shown.value.map((part) => (part.type === "text" ? part.text : `[${part.type} left out]`)).join("\n");
    case "execution-denied":
      throw new Error(shown.reason ?? "The tool refused the call.");
    default:
      throw new Error(typeof shown.value === "string" ? shown.value : JSON.stringify(shown.value));
  }
}

/** Judges a call as the framework will, which never executes one that it finds invalid. */
export async function validate(active: ToolSet, call: ToolCall): Promise<{ tool: Tool; input: unknown } | { refusal: string }> {
  const tool = Object.hasOwn(active, call.tool) ? active[call.tool] : undefined;
  if (!tool?.execute) return { refusal: new NoSuchToolError({ toolName: call.tool, availableTools: Object.keys(active) }).message };
  const invalid = (cause: unknown) => ({ refusal: new InvalidToolInputError({ toolName: call.tool, toolInput: JSON.stringify(call.input), cause }).message });
  const malformed = malformedInput(call);
  if (malformed) return { refusal: malformed };
  const input = call.input ?? {};
  try {
    const result = (await asSchema(tool.inputSchema).validate?.(input)) ?? { success: true, value: input };
    return result.success ? { tool, input: result.value } : invalid(result.error);
  } catch (error) {
    return invalid(error);
  }
}
