import type { Tool, ToolSet } from "ai";
import { following } from "../signals.js";
import type { Reply, Step } from "../step.js";
import type { Turn } from "../turn.js";
import type { Effect, Entry, ToolCall } from "../types.js";
import { type ApprovalRequest, askNeedsApproval, askToolApproval, type CallersContext, type Decision, type ToolApproval } from "./approvals.js";
import { classified, isCutShort } from "./endings.js";
import { inputOf, messagesOf, promptOf, rawOf } from "./messages.js";
import { type CallOptions, type Content, type Generated, isOwnCall, type Model, type ModelCall, type Streamed, type StreamPart } from "./model-types.js";
import { type StructuredOutput, unendedNotice } from "./output.js";
import { endingOf, type Listener, readReply } from "./stream.js";
import { type ApprovalCheck, validate } from "./tools.js";

/** What the model of one framework step needs of its turn. */
export interface Context {
  step?: Step;
  advance(): Promise<Step | undefined>;
  turn: Turn;
  tools: ToolSet;
  effects: Partial<Record<string, Effect>>;
  offersAlways: readonly string[];
  approvalTexts: ReadonlyMap<string, string | undefined>;
  showsAnswers: readonly string[];
  questionTimeouts: ReadonlyMap<string, number | undefined>;
  toolApproval?: ToolApproval;
  approvalCheck: ApprovalCheck;
  output?: StructuredOutput;
  callers: CallersContext;
  /** The framework's latest request of the model. */
  request?: CallOptions;
}

/** Holds what the model is told of a call that `toolApproval` denied. As a symbol, it is not sent to the log. */
const denial = Symbol("denial");
type Declared = ToolCall & { [denial]?: string };

type Ask = (options: CallOptions, listener: Listener) => PromiseLike<Generated>;

export function steeredModel(model: Model, context: Context): Model {
  return {
    specificationVersion: model.specificationVersion,
    provider: model.provider,
    modelId: model.modelId,
    supportedUrls: model.supportedUrls,
    async doGenerate(options) {
      const ask: Ask = async (options, listener) => {
        const generated = await model.doGenerate(options);
        listener.onUsage(generated.usage, generated.response?.modelId);
        return generated;
      };
      return withWholeAnswer(await answer(context, options, model, ask), options, context.turn);
    },
    doStream: (options) =>
      new Promise<Streamed>((resolve, reject) => {
        const { readable: stream, writable } = new TransformStream<StreamPart, StreamPart>();
        const writer = writable.getWriter();
        // The turn does not wait for the stream's reader, who may also have left.
        const forward = (part: StreamPart) => void writer.write(part).catch(() => {});
        const ask: Ask = async (options, listener) => {
          const streamed = await model.doStream(options);
          resolve({ ...streamed, stream });
          return readReply(streamed.stream, listener, forward);
        };
        answer(context, options, model, ask)
          .then((generated) => {
            resolve({ stream });
            for (const part of endingOf(generated)) forward(part);
          })
          .catch((error) => {
            reject(error);
            forward({ type: "error", error });
          })
          .finally(() => writer.close().catch(() => {}));
      }),
  };
}

/**
 * Takes steps until one has calls or the turn has no more. The framework ends its run at the first reply
 * with no calls, so the step that a late steer, or one that cuts the reply, opens must happen inside the same request.
 */
async function answer(context: Context, options: CallOptions, { modelId, specificationVersion }: Model, ask: Ask): Promise<Generated> {
  context.request = options;
  const offered = options.toolChoice?.type === "none" ? [] : (options.tools ?? []);
  const active = Object.fromEntries(Object.entries(context.tools).filter(([name]) => offered.some((tool) => tool.name === name)));
  let last = unfinished("");
  let usage = last.usage;

  for (let step = context.step; step; step = await context.advance()) {
    const unended = await context.output?.readUnended(step.history, unfinished(""), modelId);
    if (unended) {
      await context.turn.endEvenInShutdown(unended.value);
      last = { ...unfinished(unended.text), finishReason: { unified: "stop", raw: undefined } };
      continue;
    }
    let generated: Generated | undefined;
    let text = "";
    let output: { value: unknown } | undefined;
    let resumed = true;
    await step.request(async (request) => {
      resumed = false;
      // A streamed call is declared as soon as it is whole, and whether it needs approval is asked only that once.
      const declared = new Map<ModelCall, ToolCall>();
      const declare = async (call: ModelCall) => declared.get(call) ?? (await declaration(call, active, context, request.history));
      const listener: Listener = {
        signal: request.signal,
        emit(piece, kind) {
          if (kind === "text") text += piece;
          request.emit(piece, kind);
        },
        onUsage: (usage, hostsModel) => request.reportUsage(usageOf(usage, hostsModel || modelId)),
        onInput: (index, tool, text) => request.emitInput({ index, tool, text, effect: effectOf(tool, context) }),
        async onCall(index, call) {
          const whole = await declare(call);
          declared.set(call, whole);
          request.emitCall(index, whole);
        },
      };
      const abortSignal = following(request.signal, options.abortSignal).signal;
      const prompt: CallOptions["prompt"] = options.prompt.filter((message) => message.role === "system");
      if (context.turn.instructions) prompt.push({ role: "system", content: context.turn.instructions });
      prompt.push(...promptOf(request.history, specificationVersion));
      try {
        generated = await ask({ ...options, prompt, abortSignal }, listener);
      } catch (error) {
        options.abortSignal?.throwIfAborted();
        throw classified(error);
      }
      const reply = await replyOf(generated, declare);
      // The output is checked ahead of the log, so that no turn completes with one that does not fit.
      // After a reply that has only reasoning, the server asks the model again.
      if (options.responseFormat?.type === "json" && !reply.cut && !reply.calls?.length && (reply.text?.trim() || !reply.reasoning)) {
        const read = await context.output?.read(generated.structuredOutputText ?? reply.text ?? "", request.history, generated, modelId);
        // Otherwise the reply alone would complete the turn after a crash, with no output.
        if (read) await step.continueTurn(unendedNotice);
        // The reply of a request that was cut or dropped meanwhile is not recorded.
        if (!request.signal.aborted) output = read;
      }
      return reply;
    });
    if (output) await context.turn.endEvenInShutdown(output.value);
    last = generated ?? unfinished(text);
    usage = sum(usage, last.usage);
    if (step.calls.length > 0) {
      await refuseCalls(step, active, context, resumed);
      return { ...last, usage, content: withCalls(last.content, step.calls), finishReason: { ...last.finishReason, unified: "tool-calls" } };
    }
  }
  return { ...last, usage, content: withCalls(last.content, []) };
}

/** Fails the step's calls that are invalid or denied. `resumed` says that an earlier run of the loop recorded the reply. */
async function refuseCalls(step: Step, active: ToolSet, context: Context, resumed: boolean): Promise<void> {
  const valid: ToolCall[] = [];
  for (const call of step.calls as readonly Declared[]) {
    const verdict = await validate(active, call);
    if ("refusal" in verdict) {
      await step.refuse(call.id, verdict.refusal);
      continue;
    }
    valid.push(call);
    // The earlier run may have died before it could record a denial.
    const denied = resumed && call.approval ? denialOf(await askToolApproval(context.toolApproval, approvalRequest(call, verdict, context, step.history))) : call[denial];
    if (denied) await step.refuse(call.id, denied);
  }
  context.approvalCheck.expect(valid);
}

function approvalRequest(call: ToolCall, valid: { tool: Tool; input: unknown }, { tools, callers }: Context, history: readonly Entry[]): ApprovalRequest {
  return { ...callers, ...valid, tools, call, messages: messagesOf(history) };
}

function denialOf(decision: Decision | undefined): string | undefined {
  return decision?.type === "denied" ? `The application denied this call, so it did not run. ${decision.reason ?? ""}`.trim() : undefined;
}

/**
 * The framework's `text` is that of its last step, where the reply to a late message would replace the
 * answer. Structured output must stay a single reply, to be parsed.
 */
function withWholeAnswer(generated: Generated, options: CallOptions, { ending }: Turn): Generated {
  if (!ending?.text || ending.text === ending.last || options.responseFormat?.type === "json") return generated;
  return { ...generated, content: [...generated.content.filter((part) => part.type !== "text"), { type: "text", text: ending.text }] };
}

async function replyOf(generated: Generated, declare: (call: ModelCall) => Promise<ToolCall>): Promise<Reply> {
  const { content } = generated;
  const cut = isCutShort(generated) ? "max_tokens" : undefined;
  const joined = (type: "text" | "reasoning") => content.map((part) => (part.type === type ? part.text : "")).join("");
  return {
    text: joined("text"),
    reasoning: joined("reasoning"),
    calls: await Promise.all(content.filter(isOwnCall).map(declare)),
    raw: rawOf(content),
    cut,
  };
}

function usageOf({ inputTokens, outputTokens }: Generated["usage"], model: string): Reply["usage"] {
  const incomplete = inputTokens.total === undefined || outputTokens.total === undefined;
  return { input: inputTokens.total ?? 0, output: outputTokens.total ?? 0, cached: inputTokens.cacheRead ?? 0, model, incomplete };
}

/** Returns a call as the log must have it. */
async function declaration({ toolCallId: id, toolName: tool, input }: ModelCall, active: ToolSet, context: Context, history: readonly Entry[]): Promise<Declared> {
  const call = { id, tool, input: inputOf(input) };
  const verdict = await validate(active, call);
  // It is about to be refused. Should a crash come first, it must not run unseen.
  if ("refusal" in verdict) return { ...call, approval: true };
  const request = approvalRequest(call, verdict, context, history);
  const decision = (await askToolApproval(context.toolApproval, request)) ?? (await askNeedsApproval(request));
  if (decision.type === "denied") return { ...call, approval: true, [denial]: denialOf(decision) };
  const approval = decision.type === "user-approval";
  return {
    ...call,
    effect: effectOf(tool, context),
    approval,
    approval_text: (approval ? decision.reason : undefined) ?? context.approvalTexts.get(tool),
    offers_always: context.offersAlways.includes(tool),
    shows_answers: context.showsAnswers.includes(tool),
    question_timeout: context.questionTimeouts.get(tool),
  };
}

function effectOf(tool: string, { effects }: Context): Effect | undefined {
  return Object.hasOwn(effects, tool) ? effects[tool] : undefined;
}

/** Replaces the model's own calls with those in the log. */
function withCalls(content: Content[], calls: readonly ToolCall[]): Content[] {
  const asked = content.filter(isOwnCall);
  const logged = calls.map(
    (call, i): ModelCall => ({ type: "tool-call", toolName: call.tool, ...asked[i], toolCallId: call.id, input: call.malformed ?? JSON.stringify(call.input ?? {}) }),
  );
  return [...content.filter((part) => !isOwnCall(part)), ...logged];
}

/** Stands for a reply that was cut, or that this process did not ask for. */
function unfinished(text: string): Generated {
  return {
    content: text ? [{ type: "text", text }] : [],
    finishReason: { unified: "other", raw: undefined },
    usage: {
      inputTokens: { total: undefined, noCache: undefined, cacheRead: undefined, cacheWrite: undefined },
      outputTokens: { total: undefined, text: undefined, reasoning: undefined },
    },
    warnings: [],
  };
}

function sum(a: Generated["usage"], b: Generated["usage"]): Generated["usage"] {
  const add = <Counts extends Record<string, number | undefined>>(a: Counts, b: Counts) =>
    Object.fromEntries(Object.entries(a).map(([name, n]) => [name, n === undefined ? b[name] : n + (b[name] ?? 0)])) as Counts;
  return { ...b, inputTokens: add(a.inputTokens, b.inputTokens), outputTokens: add(a.outputTokens, b.outputTokens) };
}
