import { useId, useState } from "preact/hooks";
import { parseExactly } from "../state/json";

// The controls only collect values. The server judges whether they fit the schema.

/** The part of JSON Schema that chooses a control. */
export interface Schema {
  type?: string | string[];
  title?: string;
  description?: string;
  default?: unknown;
  enum?: unknown[];
  const?: unknown;
  oneOf?: Schema[];
  items?: Schema;
  properties?: Record<string, Schema>;
  required?: string[];
}

const text = (value: unknown) => (typeof value === "string" ? value : JSON.stringify(value));

function choicesOf(schema: Schema = {}) {
  if (schema.enum) return schema.enum.map((value) => ({ value, label: text(value) }));
  if (!schema.oneOf?.every((one) => one.const !== undefined)) return [];
  return schema.oneOf.map((one) => ({ value: one.const, label: one.title ?? text(one.const) }));
}

function controlOf(schema: Schema) {
  const type = [schema.type].flat().find((name) => name !== "null");
  if (choicesOf(schema).length > 0) return "choice";
  if (schema.properties) return "group";
  if (type === "array" && choicesOf(schema.items).length > 0) return "choices";
  if (type === "array" && schema.items?.type === "string") return "lines";
  if (type === "integer" || type === "number") return "number";
  return type === "string" || type === "boolean" ? type : "json";
}

/** What is wrong with a control, by its name. */
export type Problems = Record<string, string>;

/** Reads a form's values, leaving out empty controls, and finds those that give no value and must. */
export function readForm(root: Schema, form: HTMLFormElement): { values: unknown; problems: Problems } {
  const data = new FormData(form);
  const problems: Problems = {};
  const filled = (group: string) => [...data].some(([name, entry]) => name.startsWith(`${group}.`) && entry);

  function read(schema: Schema, path: string, required: boolean): unknown {
    const value = convert(schema, path, required);
    if (required && value === undefined) problems[path] ??= controlOf(schema) === "choice" ? "Choose one: it is required." : "Fill this in: it is required.";
    return value;
  }

  function convert(schema: Schema, path: string, required: boolean): unknown {
    const entries = data.getAll(path).map(String);
    const entry = entries[0] ?? "";
    const unlessEmpty = (list: unknown[]) => (required || list.length > 0 ? list : undefined);
    switch (controlOf(schema)) {
      case "group": {
        if (!required && !filled(path)) return undefined;
        const members = Object.entries(schema.properties ?? {});
        return Object.fromEntries(members.map(([name, member], i) => [name, read(member, `${path}.${i}`, schema.required?.includes(name) ?? false)]));
      }
      case "choice":
        return choicesOf(schema).find((c) => entries.includes(text(c.value)))?.value;
      case "choices":
        return unlessEmpty(choicesOf(schema.items).flatMap((c) => (entries.includes(text(c.value)) ? [c.value] : [])));
      case "lines":
        return unlessEmpty(entry.split(/\r?\n/).filter((line) => line.trim()));
      case "boolean":
        return entries.length > 0;
      case "number":
        // The browser gives what is not a number as empty.
        if ((form.elements.namedItem(path) as HTMLInputElement).validity.badInput) problems[path] = "This must be a number.";
        if (/^-?[1-9]\d*$/.test(entry)) return parseExactly(entry);
        return entry ? Number(entry) : undefined;
      case "string":
        return entry || undefined;
      case "json":
        try {
          return entry.trim() ? parseExactly(entry) : undefined;
        } catch {
          problems[path] = "This is not valid JSON.";
          return undefined;
        }
    }
  }

  return { values: read(root, "values", true), problems };
}

export function FormFields({ schema, problems, path = "values" }: { schema: Schema; problems: Problems; path?: string }) {
  if (!schema.properties) return <Field name="Values" schema={schema} path={path} problems={problems} required />;
  return (
    <div class="fields">
      {Object.entries(schema.properties).map(([name, member], i) => (
        <Field key={name} name={name} schema={member} path={`${path}.${i}`} problems={problems} required={schema.required?.includes(name)} />
      ))}
    </div>
  );
}

function Field({ name, schema, path, problems, required }: { name: string; schema: Schema; path: string; problems: Problems; required?: boolean }) {
  const id = useId();
  const [chosen, choose] = useState(text(schema.default ?? ""));
  const control = controlOf(schema);
  const title = schema.title ?? name;
  const format = control === "lines" ? "One per line." : control === "json" ? "As JSON." : "";
  const help = [schema.description, format].filter(Boolean).join(" ");
  const hint = help && (
    <p class="meta" id={`${id}-hint`}>
      {help}
    </p>
  );
  const problem = problems[path];
  const described = [problem && `${id}-problem`, help && `${id}-hint`].filter(Boolean).join(" ");
  const shared = { id, name: path, "aria-invalid": Boolean(problem), "aria-describedby": described || undefined };
  const defaults: unknown[] = schema.default === undefined ? [] : [schema.default].flat();

  if (control === "group" || control === "choices") {
    return (
      <fieldset>
        <legend>{title}</legend>
        {hint}
        {control === "group" && <FormFields schema={schema} path={path} problems={problems} />}
        {choicesOf(schema.items).map(({ value, label }) => (
          <label key={label} class="check">
            <input type="checkbox" name={path} value={text(value)} defaultChecked={defaults.includes(value)} /> {label}
          </label>
        ))}
      </fieldset>
    );
  }
  if (control === "boolean") {
    return (
      <div class="field wide">
        <label class="check">
          <input type="checkbox" {...shared} defaultChecked={schema.default === true} /> {title}
        </label>
        {hint}
      </div>
    );
  }
  const initial = control === "json" ? JSON.stringify(schema.default) : defaults.map(text).join("\n");
  return (
    <div class="field">
      <div>
        <label for={id}>{title}</label> {required && <span class="meta">required</span>}
      </div>
      {control === "choice" && (
        <select {...shared} required={required} value={chosen} onChange={(e) => choose(e.currentTarget.value)}>
          <option value="">Choose…</option>
          {choicesOf(schema).map(({ value, label }) => (
            <option key={label} value={text(value)}>
              {label}
            </option>
          ))}
        </select>
      )}
      {control === "string" && <input {...shared} required={required} defaultValue={initial} />}
      {control === "number" && <input {...shared} required={required} defaultValue={initial} type="number" step="any" />}
      {format && <textarea {...shared} required={required} defaultValue={initial} />}
      {problem && (
        <p class="problem" id={`${id}-problem`} role="alert">
          {problem}
        </p>
      )}
      {hint}
    </div>
  );
}
