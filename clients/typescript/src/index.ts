export type { Call, CallResult, RunCallOptions, Tool } from "./call.js";
export { Client } from "./client.js";
export { ContextOverflowError, type ErrorCode, RetryError, SteerwayError } from "./errors.js";
export type { ClientOptions } from "./http.js";
export type { Session } from "./session.js";
export type { ModelRequest, Reply, Step } from "./step.js";
export type { Turn } from "./turn.js";
export type * from "./types.js";
export type { Loop, Run, RunOptions, ServeOptions } from "./worker.js";
