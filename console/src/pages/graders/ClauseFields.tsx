import { useState } from "react";
import { clausesOf, NUMBERS, type Kinds } from "./clauses";
import "./graders.css";

const EXAMPLES: Kinds = {
  rubric: "The agent never blames the customer.",
  matches: "A pattern, such as \\d+ days",
  customer_matches: "A pattern, such as (?i)human|real person",
  calls: "A tool's name",
  never_calls: "A tool's name",
  json: '{"calls": {"tool": "refund", "with": {"reason": "damaged"}}}',
};

interface Props {
  name: string;
  legend: string;
  /** What one row is called. */
  noun: string;
  hint: string;
  kinds: Kinds;
  stored: unknown;
  fewest?: number;
  most?: number;
}

export function ClauseFields({ name, legend, noun, hint, kinds, stored, fewest = 0, most = 50 }: Props) {
  const blank = { kind: Object.keys(kinds)[0] ?? "", value: "" };
  const [rows, setRows] = useState(() => {
    const given = clausesOf(stored, kinds);
    return given.length < fewest ? [blank] : given;
  });
  return (
    <fieldset className="stack tight">
      <legend>{legend}</legend>
      {rows.map((row, at) => {
        const called = `${noun} ${at + 1}`;
        const field = {
          name: `${name}-value`,
          "aria-label": `Value of ${called}`,
          required: true,
          value: row.value,
          onChange: (event: { target: { value: string } }) =>
            setRows(rows.with(at, { ...row, value: event.target.value })),
        };
        return (
          <div key={at} className="graders-clause">
            <select
              name={`${name}-kind`}
              aria-label={`Kind of ${called}`}
              value={row.kind}
              onChange={(event) => setRows(rows.with(at, { ...row, kind: event.target.value }))}
            >
              {Object.entries({ ...kinds, json: "Something else, as JSON" }).map(([kind, said]) => (
                <option key={kind} value={kind}>
                  {said}
                </option>
              ))}
            </select>
            {NUMBERS.includes(row.kind) ? (
              <input type="number" min={0} {...field} />
            ) : (
              <textarea
                rows={1}
                className={row.kind === "json" ? "mono" : undefined}
                placeholder={EXAMPLES[row.kind] ?? "A word or a phrase"}
                {...field}
              />
            )}
            <button
              type="button"
              className="quiet"
              aria-label={`Remove ${called}`}
              disabled={rows.length <= fewest}
              onClick={() => setRows(rows.toSpliced(at, 1))}
            >
              Remove
            </button>
          </div>
        );
      })}
      <div className="row">
        {rows.length < most && (
          <button type="button" onClick={() => setRows([...rows, blank])}>
            Add {noun}
          </button>
        )}
        <small>{hint}</small>
      </div>
    </fieldset>
  );
}
