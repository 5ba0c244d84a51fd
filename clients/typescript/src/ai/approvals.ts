import { asSchema, type ModelMessage, type Tool, type ToolSet } from "ai";
import type { ToolCall } from "../types.js";

type Status = "not-applicable" | "approved" | "denied" | "user-approval";
type Answer = Status | { type: Status; reason?: string } | undefined;
type Rule = Answer | ((input: unknown, options: object) => Answer | PromiseLike<Answer>);

/** The forms of AI SDK 7's `toolApproval`: one function for all calls, or a rule for each tool. */
export type ToolApproval = ((options: object) => Answer | PromiseLike<Answer>) | Record<string, Rule>;

/** The caller's own values, which the framework gives to approval functions. The first is version 6's. */
export interface CallersContext {
  experimental_context?: unknown;
  runtimeContext?: unknown;
  toolsContext?: Record<string, unknown>;
}

export interface ApprovalRequest extends CallersContext {
  tools: ToolSet;
  tool: Tool;
  call: ToolCall;
  /** The call's input as the tool's schema gives it, with its defaults. */
  input: unknown;
  messages: ModelMessage[];
}

export interface Decision {
  type: Status;
  reason?: string;
}

const statuses: readonly unknown[] = ["not-applicable", "approved", "denied", "user-approval"] satisfies Status[];

/** Returns what `toolApproval` says of a call, or undefined if it leaves that to the tool's `needsApproval`. */
export async function askToolApproval(toolApproval: ToolApproval | undefined, request: ApprovalRequest): Promise<Decision | undefined> {
  const { tools, input, messages, runtimeContext, toolsContext } = request;
  const { id: toolCallId, tool: toolName } = request.call;
  let answer: Answer;
  if (typeof toolApproval === "function") {
    const toolCall = { type: "tool-call", toolCallId, toolName, input, ...(request.tool.type === "dynamic" && { dynamic: true }) };
    answer = await toolApproval({ toolCall, tools, messages, runtimeContext, toolsContext });
  } else {
    const rule = toolApproval && Object.hasOwn(toolApproval, toolName) ? toolApproval[toolName] : undefined;
    if (rule === undefined || rule === null) return undefined;
    answer = typeof rule === "function" ? await rule(input, { toolCallId, messages, runtimeContext, toolContext: await toolContextOf(request) }) : rule;
  }
  const decision = typeof answer === "object" ? answer : { type: answer ?? "not-applicable" };
  // A misspelt status, or the `true` of a `needsApproval`, must not let the call run unseen.
  if (!statuses.includes(decision?.type)) throw new TypeError(`toolApproval gave ${JSON.stringify(answer)} for "${toolName}"; give one of: ${statuses.join(", ")}`);
  return decision;
}

export async function askNeedsApproval(request: ApprovalRequest): Promise<Decision> {
  const { tool, call, input, messages, experimental_context } = request;
  const rule = tool.needsApproval as boolean | undefined | ((input: unknown, options: object) => boolean | PromiseLike<boolean>);
  const needs = typeof rule === "function" ? await rule(input, { toolCallId: call.id, messages, experimental_context, context: await toolContextOf(request) }) : rule;
  return { type: needs ? "user-approval" : "not-applicable" };
}

async function toolContextOf({ tool, call, toolsContext }: ApprovalRequest): Promise<unknown> {
  const given = toolsContext?.[call.tool];
  const result = tool.contextSchema && (await asSchema(tool.contextSchema).validate?.(given));
  if (!result) return given;
  if (!result.success) throw new TypeError(`the context of the tool "${call.tool}" does not fit its contextSchema`, { cause: result.error });
  return result.value;
}
