import type { ReactNode } from "react";

export interface Column<Row> {
  head: string;
  cell: (row: Row) => ReactNode;
  /** `number` aligns right. `actions` also hides the heading from sight. */
  kind?: "number" | "actions";
}

interface Props<Row> {
  label: string;
  rows: readonly Row[];
  rowKey: (row: Row, at: number) => string | number;
  /** False leaves a column out. */
  columns: (Column<Row> | false)[];
}

/** On a narrow screen each row becomes a card, with its headings beside the values. */
export function Table<Row>({ label, rows, rowKey, columns }: Props<Row>) {
  const shown = columns.filter((column) => column !== false);
  return (
    <div className="table" role="group" aria-label={label} tabIndex={0}>
      <table aria-label={label}>
        <thead>
          <tr>
            {shown.map(({ head, kind }, at) => (
              <th key={at} scope="col" className={kind}>
                {kind === "actions" ? <span className="unseen">{head}</span> : head}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, number) => (
            <tr key={rowKey(row, number)}>
              {shown.map(({ head, kind, cell }, at) => (
                <td key={at} className={kind} data-head={head}>
                  <div>{cell(row)}</div>
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
