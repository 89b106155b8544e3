import { useId, type ComponentProps, type ReactNode } from "react";

interface Labelled {
  label: string;
  hint?: ReactNode;
}

function Field({ label, hint, control }: Labelled & { control: (ids: object) => ReactNode }) {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {control({ id, "aria-describedby": hint ? `${id}-hint` : undefined })}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

export function Input({ label, hint, ...rest }: Labelled & ComponentProps<"input">) {
  return (
    <Field label={label} hint={hint} control={(ids) => <input autoComplete="off" {...ids} {...rest} />} />
  );
}

export function TextArea({ label, hint, ...rest }: Labelled & ComponentProps<"textarea">) {
  return <Field label={label} hint={hint} control={(ids) => <textarea rows={3} {...ids} {...rest} />} />;
}

type Choice = string | readonly [value: string, shown: string];

export function Select({
  label,
  hint,
  choices,
  ...rest
}: Labelled & { choices: readonly Choice[] } & ComponentProps<"select">) {
  const options = choices
    .map((choice) => (typeof choice === "string" ? [choice, choice] : choice))
    .map(([value, shown]) => (
      <option key={value} value={value}>
        {shown}
      </option>
    ));
  return (
    <Field
      label={label}
      hint={hint}
      control={(ids) => (
        <select {...ids} {...rest}>
          {options}
        </select>
      )}
    />
  );
}

export function Checkbox({ label, hint, ...rest }: Labelled & ComponentProps<"input">) {
  return (
    <label className="checkbox">
      <input type="checkbox" {...rest} />
      <span>
        {label}
        {hint && <small>{hint}</small>}
      </span>
    </label>
  );
}
