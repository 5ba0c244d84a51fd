import { ContentRefusedError, ContextOverflowError, messageOf, RetryError } from "../errors.js";
import { type Generated, isOwnCall } from "./model-types.js";
import { BrokenStream } from "./stream.js";

/** Providers share no code for a request that does not fit the context window. */
const overflow = /context_length_exceeded|exceeds? (the )?(available )?context|prompt is too long|request_too_large|input token count.*exceeds|maximum context length/i;
const filterError = /\b(content_filter|content_policy_violation)\b/;

/** A provider calls a finish reason "other" if it does not know it, as when a gateway passes on that of the host behind it. */
const hostsReasons = Object.entries({
  stop: "stop tool_calls tool_call function_call tool_use end_turn stop_sequence eos eos_token end complete completed normal",
  length: "length model_length max_tokens max_output_tokens max_completion_tokens token_limit model_context_window_exceeded",
  "content-filter":
    "content_filter content_filtered safety image_safety recitation prohibited_content image_prohibited_content sensitive blocklist spii refusal guardrail_intervened",
  error:
    "error failed insufficient_system_resource abort network_error function_call_filter malformed_function_call timeout cancelled canceled other in_progress queued pause_turn",
});

/** Says whether a reply reached the token limit, and throws if it cannot be used. */
export function isCutShort({ content, finishReason: { unified, raw } }: Generated): boolean {
  // Gemini adds a detail after a colon.
  const word = raw?.toLowerCase().split(":")[0]?.trim() ?? "";
  const listed = hostsReasons.find(([, reasons]) => reasons.split(" ").includes(word))?.[0];
  // A provider may also take an unfinished reply for a normal end, as OpenAI's does if it has a call.
  const ending = unified === "other" || unified === "stop" || unified === "tool-calls" ? (listed ?? unified) : unified;
  const said = raw ?? unified;
  if (ending === "content-filter") throw new ContentRefusedError(`the provider's content filter ended the reply (${said})`);
  if (ending === "error" || ending === "interrupted") throw new RetryError(`the model's reply is not whole (${said})`);
  if (ending === "other" && word) throw new Error(`the model's reply ended for an unknown reason, so it may be unfinished (${said})`);
  // A response that was not streamed needs no reason, but only a reason tells an empty input from a missing one.
  if (ending === "other" && content.some((part) => isOwnCall(part) && !part.input.trim())) throw new RetryError("the model's reply ended in the middle of a call");
  return ending === "length";
}

/** Returns the error that tells a step what to do. The framework's own retries would hide from the log, and could not be stopped or steered. */
export function classified(error: unknown): unknown {
  const broken = error instanceof BrokenStream;
  const cause = (broken && error.cause) || error;
  const { isRetryable = broken, responseBody, code } = Object(cause) as { isRetryable?: boolean; responseBody?: string; code?: unknown };
  const said = `${messageOf(cause)} ${responseBody} ${code}`;
  if (overflow.test(said)) return new ContextOverflowError(messageOf(cause), { cause });
  if (filterError.test(said)) return new ContentRefusedError(messageOf(cause), { cause });
  return isRetryable ? new RetryError(messageOf(cause), { cause }) : cause;
}
