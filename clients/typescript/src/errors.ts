import type { Problem, Receipt } from "./types.js";

/** The server's codes, and `foreign` for a reply that is not Steerway's. Later servers may add more. */
export type ErrorCode =
  | "malformed"
  | "unauthorized"
  | "forbidden"
  | "not_found"
  | "request_timeout"
  | "id_conflict"
  | "turn_mismatch"
  | "not_pending"
  | "edit_conflict"
  | "session_closed"
  | "already_answered"
  | "question_closed"
  | "not_running"
  | "nothing_to_retry"
  | "cursor_expired"
  | "too_large"
  | "inbox_full"
  | "too_many_streams"
  | "invalid"
  | "invalid_answer"
  | "internal"
  | "unreadable"
  | "unavailable"
  | "foreign"
  | (string & {});

/** A refusal, or a server that could not be reached. Match `code`, and show `message`. */
export class SteerwayError extends Error {
  override readonly name = "SteerwayError";
  readonly code: ErrorCode;
  /** The HTTP status, if the server refused. */
  readonly status?: number;
  /** Where the message is, with `not_pending` and `edit_conflict`. */
  readonly receipt?: Receipt;
  /** With `unavailable`, the id under which a message, a stop or a retry is safe to repeat. */
  readonly id?: string;

  constructor(code: ErrorCode, message: string, more: { status?: number; receipt?: Receipt; id?: string; cause?: unknown } = {}) {
    super(message, "cause" in more ? { cause: more.cause } : undefined);
    this.code = code;
    this.status = more.status;
    this.receipt = more.receipt;
    this.id = more.id;
  }
}

/** Throw it from a model request whose failure may pass: Steerway waits, then offers the turn again. */
export class RetryError extends Error {
  override readonly name = "RetryError";
}

/** Throw it from a model request that did not fit: Steerway compacts history if the agent has a `model`, and else fails the turn. */
export class ContextOverflowError extends Error {
  override readonly name = "ContextOverflowError";
}

/**
 * Throw it from a model request whose words the host would not take, as with a content filter. The turn fails, and
 * later requests have a placeholder for what the model had not answered.
 */
export class ContentRefusedError extends Error {
  override readonly name = "ContentRefusedError";
}

/** Like `ContentRefusedError`, for a request whose images the host would not take. Only those are left out later. */
export class ImageRefusedError extends Error {
  override readonly name = "ImageRefusedError";
}

export function hasCode(error: unknown, code: ErrorCode): boolean {
  return error instanceof SteerwayError && error.code === code;
}

export function problemIn(text: string): SteerwayError | undefined {
  try {
    const { code, detail, status, receipt }: Problem = JSON.parse(text);
    return code && detail ? new SteerwayError(code, detail, { status, receipt }) : undefined;
  } catch {
    return undefined;
  }
}

/** A replacer for `JSON.stringify`, which throws on a bigint. */
export function bigintAsText(_: string, value: unknown): unknown {
  return typeof value === "bigint" ? String(value) : value;
}

/** Never throws: a call whose failure went unrecorded would stay open, and run again. */
export function messageOf(error: unknown): string {
  if (typeof error !== "object" || error === null) return String(error);
  try {
    return "message" in error ? String(error.message) : JSON.stringify(error, bigintAsText);
  } catch {
    return "An object was thrown that cannot be written as text.";
  }
}
