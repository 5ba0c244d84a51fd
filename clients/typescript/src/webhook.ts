import { SteerwayError } from "./errors.js";
import type { FleetChange } from "./types.js";

/** A `Headers`, or an object such as Node's `request.headers`. */
export type WebhookHeaders = Headers | Record<string, string | string[] | undefined>;

/** How many seconds a webhook's time may differ from this machine's. */
const tolerance = 300;

/**
 * Resolves with a webhook's change if it was signed with `secret` within five minutes of now, as the
 * Standard Webhooks specification says, and otherwise rejects with the code `unauthorized`. `body` is
 * the request's, exactly as it came. `secret` may hold several with spaces between them, and any will
 * do. A change may come twice, with the same `log` and `seq`.
 */
export async function verifyWebhook(body: string | Uint8Array | ArrayBuffer, headers: WebhookHeaders, secret: string): Promise<FleetChange> {
  if (typeof body !== "string" && !(body instanceof ArrayBuffer) && !ArrayBuffer.isView(body)) {
    throw new TypeError("the signature covers the body's bytes: pass them as they came, not parsed");
  }
  const keys = keysOf(secret);
  const [id, time, signatures] = ["id", "timestamp", "signature"].map((name) => headerOf(headers, `webhook-${name}`));
  if (!id || !time || !signatures) throw untrusted("it lacks the header webhook-id, webhook-timestamp or webhook-signature");
  if (!(Math.abs(Date.now() / 1000 - Number(time)) <= tolerance)) throw untrusted("its time is over five minutes from this machine's");

  const content = new Blob([body as BlobPart]);
  const signed = await new Blob([`${id}.${time}.`, content]).arrayBuffer();
  for (const bytes of keys) {
    const key = await crypto.subtle.importKey("raw", bytes, { name: "HMAC", hash: "SHA-256" }, false, ["verify"]);
    for (const signature of signatures.split(" ")) {
      if (signature.startsWith("v1,") && (await crypto.subtle.verify("HMAC", key, fromBase64(signature.slice(3)), signed))) return JSON.parse(await content.text());
    }
  }
  throw untrusted("no signature matches");
}

function keysOf(secret: string): Uint8Array<ArrayBuffer>[] {
  const keys = (secret ?? "").trim().split(/\s+/).map((word) => fromBase64(word.replace(/^whsec_/, "")));
  if (keys.some((key) => key.length < 24 || key.length > 64)) {
    throw new TypeError('the secret must be the one that the server has: "whsec_" and the base64 of 24 to 64 bytes');
  }
  return keys;
}

function headerOf(headers: WebhookHeaders, name: string): string | undefined {
  const value = typeof headers.get === "function" ? headers.get(name) : Object.entries(headers).find(([key]) => key.toLowerCase() === name)?.[1];
  return Array.isArray(value) ? value.join(" ") : (value ?? undefined);
}

/** Returns no bytes for a text that is not base64. */
function fromBase64(text: string): Uint8Array<ArrayBuffer> {
  try {
    return Uint8Array.from(atob(text), (char) => char.charCodeAt(0));
  } catch {
    return new Uint8Array();
  }
}

function untrusted(cause: string): SteerwayError {
  return new SteerwayError("unauthorized", `the webhook cannot be trusted: ${cause}`);
}
