/** Parses JSON. An integer that a number would round stays as its digits, for JSON.stringify to write. */
export function parseExactly(json: string) {
  if (!/\d{16}/.test(json)) return JSON.parse(json);
  // An older browser gives no source, and rounds.
  return JSON.parse(json, (_: string, value: unknown, context?: { source?: string }) =>
    context?.source && Number.isInteger(value) && !Number.isSafeInteger(value) ? JSON.rawJSON(context.source) : value,
  );
}
