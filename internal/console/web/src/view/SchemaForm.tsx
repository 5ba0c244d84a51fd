import { Fragment } from "preact";
import { useId } from "preact/hooks";
import type { Entries } from "../state/desk";
import { entriesOf, type Field, type Problems, type Row } from "../state/form";

interface Props {
  field: Field;
  entries: Entries;
  problems: Problems;
  enter: (path: string, entered: string[]) => void;
}

export function FormFields(props: Props) {
  const { field } = props;
  return (
    <div class="fields">
      {(field.control === "group" ? field.members : [field]).map((member) => (
        <Control key={member.path} {...props} field={member} />
      ))}
    </div>
  );
}

function Control(props: Props) {
  const { field, entries, problems, enter } = props;
  const { path, title, control, choices, schema } = field;
  const id = useId();
  const entered = entriesOf(field, entries);
  const required = field.required && !field.nullable;
  const format = control === "lines" ? "One per line." : control === "json" ? "As JSON." : "";
  const help = [schema.description, format].filter(Boolean).join(" ");
  const problem = problems[path];
  const notes = (
    <>
      {problem && (
        <p class="problem" id={`${id}-problem`} role="alert">
          {problem}
        </p>
      )}
      {help && (
        <p class="meta" id={`${id}-hint`}>
          {help}
        </p>
      )}
    </>
  );
  const described = [problem && `${id}-problem`, help && `${id}-hint`].filter(Boolean).join(" ") || undefined;
  const shared = { id, name: path, "aria-invalid": Boolean(problem), "aria-describedby": described };
  const tick = (entry: string) => ({
    checked: entered.includes(entry),
    onChange: () => enter(path, entered.includes(entry) ? entered.filter((other) => other !== entry) : [...entered, entry]),
  });

  if (control === "group" || control === "choices") {
    return (
      <fieldset aria-describedby={described}>
        <legend>{title}</legend>
        {notes}
        {control === "group" && <FormFields {...props} />}
        {choices.map(({ label }, i) => (
          <label key={i} class="check">
            <input type="checkbox" name={path} {...tick(String(i))} /> {label}
          </label>
        ))}
      </fieldset>
    );
  }
  if (control === "boolean") {
    return (
      <div class="field wide">
        <label class="check">
          <input type="checkbox" {...shared} {...tick("on")} /> {title}
        </label>
        {notes}
      </div>
    );
  }
  const typed = { ...shared, required, value: entered[0] ?? "", onInput: (e: { currentTarget: { value: string } }) => enter(path, [e.currentTarget.value]) };
  return (
    <div class="field">
      <div>
        <label for={id}>{title}</label> {required && <span class="meta">required</span>}
      </div>
      {control === "choice" ? (
        <select {...typed}>
          <option value="">{required ? "Choose…" : "Not answered"}</option>
          {choices.map(({ label }, i) => (
            <option key={i} value={String(i)}>
              {label}
            </option>
          ))}
        </select>
      ) : control === "number" ? (
        // An input of the type number would hide what it cannot read, and change its value when the page is scrolled.
        <input {...typed} autocomplete="off" />
      ) : (
        // An input would drop line breaks.
        <textarea {...typed} rows={format ? 2 : 1} class={format ? undefined : "short"} />
      )}
      {notes}
    </div>
  );
}

/** A form's values, to read. */
export function Rows({ rows }: { rows: Row[] }) {
  return (
    <dl class="rows">
      {rows.map(([title, value], i) => (
        <Fragment key={i}>
          <dt>{title}</dt>
          <dd class="words">{value}</dd>
        </Fragment>
      ))}
    </dl>
  );
}
