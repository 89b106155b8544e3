import { useState, type ReactNode } from "react";

interface Props<Row> {
  /** The form has the `id` of each row under this name. */
  name: string;
  legend: string;
  /** One row, as in "Add a turn". */
  noun: string;
  initial: Row[];
  blank: Row;
  /** Its fields' names begin with `id`. */
  children: (row: Row, id: string, number: number) => ReactNode;
}

/** A list of fields that can grow and shrink. */
export function Rows<Row>({ name, legend, noun, initial, blank, children }: Props<Row>) {
  const [rows, setRows] = useState(() => initial.map((row, key) => ({ row, key })));
  return (
    <fieldset className="stack tight">
      <legend>{legend}</legend>
      {rows.map(({ row, key }, at) => (
        <div key={key} className="test-row">
          <input type="hidden" name={name} value={`${name}.${key}`} />
          <div className="test-fields">{children(row, `${name}.${key}`, at + 1)}</div>
          <button
            type="button"
            className="quiet"
            aria-label={`Remove ${noun} ${at + 1}`}
            onClick={() => setRows(rows.toSpliced(at, 1))}
          >
            Remove
          </button>
        </div>
      ))}
      <div>
        <button
          type="button"
          onClick={() => setRows([...rows, { row: blank, key: (rows.at(-1)?.key ?? -1) + 1 }])}
        >
          Add {/^[aeiou]/.test(noun) ? "an" : "a"} {noun}
        </button>
      </div>
    </fieldset>
  );
}
