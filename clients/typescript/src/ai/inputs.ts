import { asSchema, type FlexibleSchema, jsonSchema } from "ai";

/**
 * Remembers what a tool's schema has made of each input. The framework lets `experimental_refineToolInput` and other callbacks
 * change that afterwards, and the tool would then run with an input that neither the log nor an approval has.
 * Parsing again would not tell, since a schema's default may differ each time.
 */
export class ParsedInputs {
  /** The schema to give the framework. */
  readonly schema: FlexibleSchema;
  readonly #pairs = new Set<string>();

  constructor(toolsSchema: FlexibleSchema) {
    const schema = asSchema(toolsSchema);
    this.schema = jsonSchema(() => schema.jsonSchema, {
      validate: async (value) => {
        const logged = textOf(value);
        const result = (await schema.validate?.(value)) ?? { success: true, value };
        if (result.success) this.#pairs.add(logged + textOf(result.value));
        return result;
      },
    });
  }

  /** Whether `input` is what the schema has made of `logged`. */
  has(logged: unknown, input: unknown): boolean {
    return this.#pairs.has(textOf(logged) + textOf(input));
  }
}

/** Returns a value as JSON, with what a schema's transform can give and JSON cannot hold. */
function textOf(value: unknown): string {
  const seen = new Map<object, number>();
  return JSON.stringify([value], (_, part: unknown) => {
    if (typeof part === "bigint") return `${part}n`;
    if (typeof part !== "object" || part === null) return part;
    if (seen.has(part)) return { seen: seen.get(part) };
    seen.set(part, seen.size);
    return part instanceof Map || part instanceof Set ? [...part] : part;
  });
}
