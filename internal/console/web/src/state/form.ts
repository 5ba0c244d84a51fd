import type { Entries } from "./desk";
import { parseExactly } from "./json";

// This file turns a form's controls into values. It finds the common faults, so that the page can show them all at once and
// beside their fields. The server still judges the whole schema.

/** The part of JSON Schema that chooses a control, or that the page checks. */
export interface Schema {
  type?: string | string[];
  title?: string;
  description?: string;
  default?: unknown;
  enum?: unknown[];
  const?: unknown;
  oneOf?: Schema[];
  anyOf?: Schema[];
  items?: Schema;
  prefixItems?: Schema[];
  properties?: Record<string, Schema>;
  required?: string[];
  pattern?: string;
  minLength?: number;
  maxLength?: number;
  minimum?: number;
  maximum?: number;
  exclusiveMinimum?: number;
  exclusiveMaximum?: number;
  multipleOf?: number;
  minItems?: number;
  maxItems?: number;
  uniqueItems?: boolean;
}

export interface Choice {
  value: unknown;
  label: string;
}

/** A property of a form, with the control that asks for it. */
export interface Field {
  name: string;
  title: string;
  path: string;
  schema: Schema;
  control: "group" | "choice" | "choices" | "lines" | "number" | "string" | "boolean" | "json";
  choices: Choice[];
  members: Field[];
  required: boolean;
  nullable: boolean;
}

/** What is wrong with a control, by its path. */
export type Problems = Record<string, string>;

const text = (value: unknown) => (typeof value === "string" ? value : JSON.stringify(value));
const typeOf = ({ type }: Schema) => [type].flat().filter((name) => name !== "null").join();
const isNull = (schema: Schema) => schema.type === "null" || schema.const === null;
const yesOrNo: Choice[] = [
  { value: true, label: "Yes" },
  { value: false, label: "No" },
];

/** "This or null" is how many libraries write an optional value. It gets the control of the one that is not null. */
function withoutNull(schema: Schema = {}): Schema {
  const branches = (schema.anyOf ?? schema.oneOf)?.filter((branch) => !isNull(branch));
  return branches?.length === 1 ? { ...branches[0], ...schema, anyOf: undefined, oneOf: undefined } : schema;
}

function choicesOf(schema: Schema): Choice[] {
  const values = schema.enum ?? (schema.const === undefined ? undefined : [schema.const]);
  if (values) return values.filter((value) => value !== null).map((value) => ({ value, label: text(value) }));
  const branches = (schema.anyOf ?? schema.oneOf ?? []).filter((branch) => !isNull(branch));
  return branches.every((one) => one.const !== undefined) ? branches.map((one) => ({ value: one.const, label: one.title ?? text(one.const) })) : [];
}

function controlOf(schema: Schema, required: boolean): Pick<Field, "control"> & { choices?: Choice[] } {
  const [type, items] = [typeOf(schema), withoutNull(schema.items)];
  if (choicesOf(schema).length > 0) return { control: "choice", choices: choicesOf(schema) };
  if (schema.properties) return { control: "group" };
  if (type === "array" && choicesOf(items).length > 0) return { control: "choices", choices: choicesOf(items) };
  if (type === "array" && typeOf(items) === "string" && ![schema.default].flat().join().includes("\n")) return { control: "lines" };
  if (type === "integer" || type === "number") return { control: "number" };
  // A checkbox cannot tell "no" from "not answered".
  if (type === "boolean" && !required && typeof schema.default !== "boolean") return { control: "choice", choices: yesOrNo };
  return { control: type === "string" || type === "boolean" ? type : "json" };
}

function fieldOf(name: string, given: Schema, path: string, required: boolean): Field {
  const schema = withoutNull(given);
  const nullable = [given.type].flat().includes("null") || Boolean(given.enum?.includes(null) || (given.anyOf ?? given.oneOf)?.some(isNull));
  const members = Object.entries(schema.properties ?? {}).map(([key, member], i) => {
    const inherited = (schema.default as Record<string, unknown> | null | undefined)?.[key];
    return fieldOf(key, { ...member, default: inherited ?? member.default }, `${path}.${i}`, schema.required?.includes(key) ?? false);
  });
  return { name, title: schema.title ?? name, path, schema, members, required, nullable, choices: [], ...controlOf(schema, required) };
}

export const formOf = (schema: unknown) => fieldOf("Values", (schema ?? {}) as Schema, "values", true);

/** What a control shows: what was entered, or else the default. A choice is given by its index. */
export function entriesOf({ path, schema, control, choices }: Field, entries: Entries): string[] {
  const initial = schema.default;
  if (entries[path] || initial === undefined || initial === null) return entries[path] ?? [];
  if (control === "boolean") return initial === true ? ["on"] : [];
  if (control === "json") return [JSON.stringify(initial, null, 2)];
  if (choices.length === 0) return [[initial].flat().map(text).join("\n")];
  const chosen = (control === "choices" ? [initial].flat() : [initial]).map((value) => JSON.stringify(value));
  return choices.flatMap(({ value }, i) => (chosen.includes(JSON.stringify(value)) ? [String(i)] : []));
}

/** Whether a person has unticked all that the default had ticked. Leaving the field out would bring that default back. */
const isUnticked = (field: Field, entries: Entries) => entries[field.path]?.length === 0 && entriesOf(field, {}).length > 0;
const isTouched = (field: Field, entries: Entries): boolean =>
  Boolean(entries[field.path]?.some(Boolean)) || isUnticked(field, entries) || field.members.some((member) => isTouched(member, entries));
const hasDefault = (field: Field): boolean => (field.schema.default ?? null) !== null;

/** Reads a form's values, leaving out empty controls, and finds the faults of each. */
export function readForm(form: Field, entries: Entries): { values: unknown; problems: Problems } {
  const problems: Problems = {};

  function read(field: Field): unknown {
    const { path, control, required, nullable, schema } = field;
    try {
      const value = convert(field);
      // A group's members report their own faults.
      const fault = value === undefined || control === "group" ? undefined : faultOf(schema, value);
      if (fault) problems[path] = fault;
      if (value !== undefined || !required) return value;
      if (nullable) return null;
      problems[path] = control === "choice" ? "Choose one: it is required." : "Fill this in: it is required.";
    } catch {
      problems[path] = control === "number" ? "This must be a number, such as 12 or 0.5." : "This is not valid JSON.";
    }
    return undefined;
  }

  /** It throws if the entry is not the number or the JSON that it should be. */
  function convert(field: Field): unknown {
    const entered = entriesOf(field, entries);
    const entry = entered[0] ?? "";
    const chosen = field.choices.filter((_, i) => entered.includes(String(i))).map(({ value }) => value);
    const unlessEmpty = (list: unknown[]) => (field.required || list.length > 0 || isUnticked(field, entries) ? list : undefined);
    switch (field.control) {
      case "group":
        if (!field.required && !hasDefault(field) && !isTouched(field, entries)) return undefined;
        return Object.fromEntries(field.members.map((member) => [member.name, read(member)]));
      case "choice":
        return chosen[0];
      case "choices":
        return unlessEmpty(chosen);
      case "lines":
        return unlessEmpty(entry.split(/\r?\n/).filter((line) => line.trim()));
      case "boolean":
        return entered.length > 0;
      case "number":
        return entry.trim() ? numberOf(entry.trim()) : undefined;
      case "string":
        return entry || (field.required && field.schema.default === "" ? "" : undefined);
      case "json":
        return entry.trim() ? parseExactly(entry) : undefined;
    }
  }

  return { values: read(form), problems };
}

function numberOf(entry: string): unknown {
  if (/^-?[1-9]\d*$/.test(entry)) return parseExactly(entry);
  if (!/^[-+]?[\d.]+(e[-+]?\d+)?$/i.test(entry) || !Number.isFinite(Number(entry))) throw new SyntaxError("not a number");
  return Number(entry);
}

const typeWords = new Map([
  ["string", "text, in double quotes"],
  ["number", "a number"],
  ["integer", "a whole number"],
  ["boolean", "true or false"],
  ["array", "a list, in square brackets"],
  ["object", "an object, in curly brackets"],
]);

/** It reads the value's JSON, since a long integer is an object here. */
const typeOfValue = (value: unknown) => (Array.isArray(value) ? "array" : /^[-\d]/.test(JSON.stringify(value)) ? "number" : typeof value);

/** The fault of a value inside another, under this name. */
const innerFault = (name: string, schema: Schema | undefined, value: unknown) => faultOf(withoutNull(schema), value)?.replace(/^This/, () => `“${name}”`) ?? [];

function faultOf(schema: Schema, value: unknown): string | undefined {
  if (value === null) return undefined;
  const [wanted, type] = [typeOf(schema), typeOfValue(value)];
  if (typeWords.has(wanted) && type !== wanted.replace("integer", "number")) return `This must be ${typeWords.get(wanted)}.`;
  if (typeof value !== "object" && schema.enum?.includes(value) === false) return `This must be one of: ${schema.enum.map(text).join(", ")}.`;
  if (type === "object") {
    const fields = value as Record<string, unknown>;
    const missing = schema.required?.find((name) => !Object.hasOwn(fields, name));
    if (missing !== undefined) return `This needs the field “${missing}”.`;
    return Object.entries(schema.properties ?? {}).flatMap(([name, inner]) => (Object.hasOwn(fields, name) ? innerFault(name, inner, fields[name]) : []))[0];
  }
  const { minLength = 0, maxLength = Infinity, minItems = 0, maxItems = Infinity, minimum = -Infinity, maximum = Infinity } = schema;
  const { exclusiveMinimum = -Infinity, exclusiveMaximum = Infinity, multipleOf, pattern } = schema;
  if (typeof value === "string") {
    const { length } = [...value];
    if (length < minLength) return `This needs at least ${minLength} characters, and has ${length}.`;
    if (length > maxLength) return `This may have at most ${maxLength} characters, and has ${length}.`;
    if (pattern && !matches(pattern, value)) return `This must match the pattern ${pattern}`;
  }
  if (typeof value === "number") {
    if (wanted === "integer" && !Number.isInteger(value)) return "This must be a whole number.";
    if (value < minimum) return `This must be at least ${minimum}.`;
    if (value > maximum) return `This must be at most ${maximum}.`;
    if (value <= exclusiveMinimum) return `This must be more than ${exclusiveMinimum}.`;
    if (value >= exclusiveMaximum) return `This must be less than ${exclusiveMaximum}.`;
    // In binary, 19.99 is only nearly a multiple of 0.01.
    if (multipleOf && !Number.isInteger(Number((value / multipleOf).toPrecision(12)))) return `This must be a multiple of ${multipleOf}.`;
  }
  if (!Array.isArray(value)) return undefined;
  if (value.length < minItems) return `Give at least ${minItems}.`;
  if (value.length > maxItems) return `Give at most ${maxItems}.`;
  if (schema.uniqueItems && new Set(value.map((item) => JSON.stringify(item))).size < value.length) return "Give each only once.";
  return value.slice(schema.prefixItems?.length).flatMap((item) => innerFault(text(item), schema.items, item))[0];
}

/** A pattern that only the server's dialect can read is left to the server. */
function matches(pattern: string, value: string): boolean {
  try {
    return new RegExp(pattern, "u").test(value);
  } catch {
    return true;
  }
}

/** A line of a form that is read and no longer filled in. */
export type Row = [title: string, value: string];

/** The values of an answered form, under their fields' titles and in the form's order. */
export function rowsOfValues(field: Field | undefined, value: unknown, title = ""): Row[] {
  if (value === undefined) return [];
  if (field?.control === "group" && value && typeof value === "object") {
    const given = new Map(Object.entries(value));
    return [...new Set([...field.members.map(({ name }) => name), ...given.keys()])].flatMap((name) => {
      const member = field.members.find((one) => one.name === name);
      return rowsOfValues(member, given.get(name), [title, member?.title ?? name].filter(Boolean).join(" › "));
    });
  }
  const label = (one: unknown) => [...(field?.choices ?? []), ...yesOrNo].find((choice) => choice.value === one)?.label ?? (one === null ? "None" : text(one));
  return [[title || "Values", [value].flat().map(label).join("\n") || "None"]];
}

/** What a person has entered in a form, whether or not it fits. */
export function rowsOfEntries(field: Field, entries: Entries): Row[] {
  const label = (entry: string) => (field.control === "boolean" ? "Yes" : (field.choices[Number(entry)]?.label ?? entry));
  const own = (entries[field.path] ?? []).filter(Boolean).map(label).join(", ");
  return own ? [[field.title, own]] : field.members.flatMap((member) => rowsOfEntries(member, entries));
}
