// Given to node's --import, this makes every import of "ai" load version 6, the adapter's too.
import { register } from "node:module";
import { isMainThread } from "node:worker_threads";

// Node loads this module again, in the thread of its hooks.
if (isMainThread) register(import.meta.url);

export const resolve = (specifier, context, next) => next(specifier.replace(/^ai(?=\/|$)/, "ai-6"), context);
