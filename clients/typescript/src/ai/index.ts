import { type generateText, type LanguageModel, type Output, type PrepareStepFunction, type ToolSet, wrapLanguageModel } from "ai";
import { year } from "../call.js";
import type { Turn } from "../turn.js";
import type { Effect } from "../types.js";
import type { CallersContext, ToolApproval } from "./approvals.js";
import { messagesOf } from "./messages.js";
import { type Context, steeredModel } from "./model.js";
import { StructuredOutput } from "./output.js";
import { ApprovalCheck, gated } from "./tools.js";

export { callOf } from "./tools.js";

/** The type of AI SDK 7's `toolApproval`. It is derived, since version 6 has no name to import. */
type ToolApprovalOf<Tools extends ToolSet, Settings = Parameters<typeof generateText<Tools>>[0]> = Settings[keyof Settings & "toolApproval"];

export interface SteeredOptions<Tools extends ToolSet, Spec extends Output.Output = Output.Output> {
  /** A tool's own `needsApproval` says whether a person must approve a call, unless `toolApproval` covers the tool. */
  tools?: Tools;
  /** AI SDK 7's setting. `user-approval` parks the turn until a person answers, and `denied` fails the call. */
  toolApproval?: ToolApprovalOf<NoInfer<Tools>>;
  /** The AI SDK's setting. A structured output is checked before the turn completes, and becomes the turn's `output`. */
  output?: Spec;
  /** What running each tool does to the world. One that is not named is `irreversible`. */
  effects?: { [Name in keyof NoInfer<Tools>]?: Effect };
  /** The tools that an urgent steer need not wait for. */
  detachable?: (keyof NoInfer<Tools> & string)[];
  /** The tools whose approval may also cover later calls with the same input. Name one only if the same input means the same risk. */
  offersAlways?: (keyof NoInfer<Tools> & string)[];
  /** For each tool, what a person is told about why its calls need approval. */
  approvalTexts?: { [Name in keyof NoInfer<Tools>]?: string };
  /** The tools whose questions' answers the model is told if the call is stopped. Name none that asks for a secret. */
  showsAnswers?: (keyof NoInfer<Tools> & string)[];
  /** For each tool, how long its approvals and questions stay open, in place of the agent's `question_timeout`. */
  questionTimeoutSeconds?: { [Name in keyof NoInfer<Tools>]?: number };
  /** Your own. It may change anything but `messages`, which come from the log. */
  prepareStep?: PrepareStepFunction<NoInfer<Tools>>;
}

export interface SteeredSettings<Tools extends ToolSet> {
  tools: Tools;
  prompt: string;
  prepareStep(step: object): Promise<{ model: LanguageModel }>;
  stopWhen(): Promise<boolean>;
  maxRetries: number;
}

/**
 * Returns the settings that make one `generateText`, `streamText` or `ToolLoopAgent` run this turn.
 * Spread them last into your own.
 */
export function steered<Tools extends ToolSet = Record<never, never>, Spec extends Output.Output = Output.Output>(
  turn: Turn,
  options: SteeredOptions<Tools, Spec> & { output: Spec },
): SteeredSettings<Tools> & { output: Spec };
export function steered<Tools extends ToolSet = Record<never, never>>(turn: Turn, options?: SteeredOptions<Tools>): SteeredSettings<Tools>;
export function steered<Tools extends ToolSet>(turn: Turn, options: SteeredOptions<Tools> = {}): SteeredSettings<Tools> {
  const { tools = {} as Tools, effects = {}, detachable = [], offersAlways = [], approvalTexts = {}, showsAnswers = [], prepareStep } = options;
  const questionTimeouts = new Map<string, number | undefined>(Object.entries(options.questionTimeoutSeconds ?? {}));
  for (const [name, seconds = 0] of questionTimeouts) {
    if (!(seconds >= 0 && seconds <= year)) throw new RangeError(`questionTimeoutSeconds is ${seconds} for "${name}"; give a number of seconds, up to a year`);
  }
  const toolApproval = options.toolApproval as ToolApproval | undefined;
  const ruled = Object.keys(typeof toolApproval === "function" ? {} : (toolApproval ?? {}));
  for (const name of [...ruled, ...Object.keys(effects), ...detachable, ...offersAlways, ...Object.keys(approvalTexts), ...showsAnswers, ...questionTimeouts.keys()]) {
    if (!Object.hasOwn(tools, name)) throw new TypeError(`an option of steered() names "${name}", but the tools are: ${Object.keys(tools).join(", ")}`);
  }
  const providers = ruled.find((name) => !tools[name]?.execute);
  if (providers) throw new TypeError(`toolApproval names "${providers}", which has no execute; Steerway can hold back only a tool that runs here`);
  const approvalCheck = new ApprovalCheck();
  const output = options.output && new StructuredOutput(options.output, turn.number);
  const steps = turn[Symbol.asyncIterator]();
  const context: Context = {
    tools,
    effects,
    offersAlways,
    approvalTexts: new Map(Object.entries(approvalTexts)),
    showsAnswers,
    questionTimeouts,
    turn,
    toolApproval,
    approvalCheck,
    output,
    callers: {},
    async advance() {
      context.step = (await steps.next()).value ?? undefined;
      return context.step;
    },
  };
  const openStep = () => {
    if (!context.step) throw new Error("the turn has no open step");
    return context.step;
  };
  let continued = 0;
  turn.checkFramework = () => {
    // On a timeout or an abort, streamText ends its stream without throwing.
    if (!context.request) throw new Error("the AI SDK had not asked the model when the loop returned: look for an early timeout or abort, and read a stream to its end");
    context.request.abortSignal?.throwIfAborted();
    approvalCheck.verify();
  };

  return {
    tools: gated(tools, openStep, approvalCheck, detachable),
    ...(output && { output: output.forFramework() }),
    prompt: "",
    maxRetries: 0,
    async stopWhen() {
      approvalCheck.verify();
      continued++;
      return !(await context.advance());
    },
    async prepareStep(given: Parameters<PrepareStepFunction<Tools>>[0]) {
      const version = versionOf(given.model);
      if (version !== "v3" && version !== "v4") throw new TypeError("steerway/ai needs AI SDK 6 or 7");
      if (given.stepNumber === 0) {
        if (given.messages[0]?.content !== "") throw new TypeError("the prompt comes from the session: send it, or give it to run() as message");
        await context.advance();
      } else if (given.stepNumber !== continued) {
        throw new TypeError("stopWhen was replaced: spread steered() last, and limit steps with the server's limits.steps");
      }
      const own = await prepareStep?.({ ...given, messages: messagesOf(context.step?.history ?? []) });
      const chosen = own?.model ?? given.model;
      // With no middleware, this only brings an older provider's model up to the framework's specification.
      const model = typeof chosen === "string" ? undefined : wrapLanguageModel({ model: chosen, middleware: [] });
      if (own?.messages) throw new TypeError("prepareStep cannot replace the messages, which come from the log; change them in a middleware of the model");
      if (model?.specificationVersion !== version) throw new TypeError("a model from prepareStep must be a provider's model object for this version of the AI SDK");
      const [before, after]: [CallersContext, CallersContext?] = [given, own];
      context.callers = {
        experimental_context: after?.experimental_context ?? before.experimental_context,
        runtimeContext: after?.runtimeContext ?? before.runtimeContext,
        toolsContext: after?.toolsContext ?? before.toolsContext,
      };
      // The model is not asked, so the framework must not judge its reply by this step's choice of tools.
      const settled = !context.step || context.step.calls.length > 0;
      return { ...own, ...(settled && { activeTools: Object.keys(tools), toolChoice: "auto" }), model: steeredModel(model, context) };
    },
  };
}

function versionOf(model: LanguageModel): string | undefined {
  return typeof model === "string" ? undefined : model.specificationVersion;
}
