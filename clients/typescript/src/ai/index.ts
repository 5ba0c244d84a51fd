import type { ModelMessage, PrepareStepFunction, StopCondition, ToolSet } from "ai";
import { year } from "../call.js";
import type { Turn } from "../turn.js";
import type { Effect } from "../types.js";
import { messagesOf } from "./messages.js";
import { type Context, steeredModel } from "./model.js";
import { gated } from "./tools.js";

export { callOf } from "./tools.js";

export interface SteeredOptions<Tools extends ToolSet> {
  /** Each tool's own `needsApproval` says whether a person must approve a call. */
  tools?: Tools;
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
  prepareStep: PrepareStepFunction<Tools>;
  stopWhen: StopCondition<Tools>;
  maxRetries: number;
}

/**
 * Returns the settings that make one `generateText`, `streamText` or `ToolLoopAgent` run this turn.
 * Spread them last into your own.
 */
export function steered<Tools extends ToolSet = Record<never, never>>(turn: Turn, options: SteeredOptions<Tools> = {}): SteeredSettings<Tools> {
  const { tools = {} as Tools, effects = {}, detachable = [], offersAlways = [], approvalTexts = {}, showsAnswers = [], prepareStep } = options;
  const questionTimeouts = new Map<string, number | undefined>(Object.entries(options.questionTimeoutSeconds ?? {}));
  for (const [name, seconds = 0] of questionTimeouts) {
    if (!(seconds >= 0 && seconds <= year)) throw new RangeError(`questionTimeoutSeconds is ${seconds} for "${name}"; give a number of seconds, up to a year`);
  }
  for (const name of [...Object.keys(effects), ...detachable, ...offersAlways, ...Object.keys(approvalTexts), ...showsAnswers, ...questionTimeouts.keys()]) {
    if (!Object.hasOwn(tools, name)) throw new TypeError(`an option of steered() names "${name}", but the tools are: ${Object.keys(tools).join(", ")}`);
  }
  const steps = turn[Symbol.asyncIterator]();
  const context: Context = {
    tools,
    effects,
    offersAlways,
    approvalTexts: new Map(Object.entries(approvalTexts)),
    showsAnswers,
    questionTimeouts,
    turn,
    usersContext: undefined,
    onRequest(signal) {
      turn.frameworkSignal = signal;
    },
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

  return {
    tools: gated(tools, openStep, detachable),
    prompt: "",
    maxRetries: 0,
    async stopWhen() {
      continued++;
      return !(await context.advance());
    },
    async prepareStep(given) {
      if (given.stepNumber === 0) {
        if (given.messages[0]?.content !== "") throw new TypeError("the prompt comes from the session: send it, or give it to run() as message");
        await context.advance();
      } else if (given.stepNumber !== continued) {
        throw new TypeError("stopWhen was replaced: spread steered() last, and limit steps with the server's limits.steps");
      }
      const own = await prepareStep?.({ ...given, messages: messagesOf(context.step?.history ?? []) as ModelMessage[] });
      const model = own?.model ?? given.model;
      if (own?.messages) throw new TypeError("prepareStep cannot replace the messages, which come from the log; change them in a middleware of the model");
      if (typeof model === "string" || model.specificationVersion !== "v3") throw new TypeError("a model from prepareStep must be a provider's model object for AI SDK 6");
      context.usersContext = own?.experimental_context ?? given.experimental_context;
      // The model is not asked, so the framework must not judge its reply by this step's choice of tools.
      const settled = !context.step || context.step.calls.length > 0;
      return { ...own, ...(settled && { activeTools: Object.keys(tools), toolChoice: "auto" }), model: steeredModel(model, context) };
    },
  };
}
