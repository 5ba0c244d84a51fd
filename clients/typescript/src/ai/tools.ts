import { asSchema, InvalidToolInputError, type ModelMessage, NoSuchToolError, type Tool, type ToolExecutionOptions, type ToolSet } from "ai";
import { type Call, malformedInput } from "../call.js";
import { following, onAbort } from "../signals.js";
import type { Step } from "../step.js";
import type { ToolCall } from "../types.js";
import { messagesOf } from "./messages.js";

const calls = new WeakMap<AbortSignal, Call>();

/** Steerway's side of the call that a tool's `execute` is running: its `key`, `session`, `emit`, `ask` and `defer`. */
export function callOf({ abortSignal }: Pick<ToolExecutionOptions, "abortSignal">): Call {
  const call = abortSignal && calls.get(abortSignal);
  if (!call) throw new TypeError("callOf needs the second argument of the execute of a tool that was given to steered()");
  return call;
}

/** Returns the tools, with each run only once Steerway has started its call. */
export function gated<Tools extends ToolSet>(tools: Tools, openStep: () => Step, detachable?: readonly string[]): Tools {
  const entries = Object.entries(tools).map(([name, tool]: [string, Tool]) => {
    if (!tool.execute) {
      if (tool.type === "provider") return [name, tool];
      throw new TypeError(`the tool "${name}" has no execute; give it one, which can ask a person with callOf(options).ask`);
    }
    const execute = (input: unknown, options: ToolExecutionOptions) => run(tool, openStep(), input, options, detachable);
    // Approvals and what the model reads are both in the log, so the framework must not make its own.
    return [name, { ...tool, execute, needsApproval: false, toModelOutput: undefined }];
  });
  return Object.fromEntries(entries);
}

async function run(tool: Tool, step: Step, input: unknown, options: ToolExecutionOptions, detachable?: readonly string[]): Promise<unknown> {
  let ran: { output: unknown } | { error: unknown } | undefined;
  const execute = async (call: Call): Promise<unknown> => {
    const control = following(call.signal);
    const unlisten = onAbort(options.abortSignal, () => control.abort(options.abortSignal?.reason));
    const abortSignal = control.signal;
    calls.set(abortSignal, call);
    try {
      const output = await lastOf(tool.execute?.(input, { ...options, abortSignal, messages: messagesOf(step.history) as ModelMessage[] }));
      ran = { output };
      return await forModel(tool, options.toolCallId, input, output);
    } catch (error) {
      ran = { error };
      throw error;
    } finally {
      unlisten();
    }
  };
  const { status, output } = await step.runCall(options.toolCallId, execute, { detachable });
  if (status === "completed" || status === "deferred") return ran && "output" in ran ? ran.output : output;
  throw status === "failed" && ran && "error" in ran ? ran.error : new Error(output || `The call's status is ${status}.`);
}

async function lastOf(result: unknown): Promise<unknown> {
  if (!(Symbol.asyncIterator in Object(result))) return result;
  let last: unknown;
  for await (const value of result as AsyncIterable<unknown>) last = value;
  return last;
}

async function forModel(tool: Tool, toolCallId: string, input: unknown, output: unknown): Promise<unknown> {
  if (!tool.toModelOutput) return output;
  const shown = await tool.toModelOutput({ toolCallId, input, output });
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
