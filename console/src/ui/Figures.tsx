import type { ReactNode } from "react";
import { count } from "./format";

/** Headline figures, side by side. */
export function Stats({ children }: { children: ReactNode }) {
  return <dl className="stats">{children}</dl>;
}

export function Stat({ label, value, note }: { label: string; value: ReactNode; note?: ReactNode }) {
  return (
    <div className="card">
      <dt>{label}</dt>
      <dd className="figure">{value}</dd>
      {note && <dd className="muted">{note}</dd>}
    </div>
  );
}

/** Names and values. One that is null, undefined or false is left out. */
export function Facts({ of }: { of: Record<string, ReactNode> }) {
  return (
    <dl className="facts">
      {Object.entries(of)
        .filter(([, value]) => value != null && value !== false)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

export function Progress({ done, planned, of }: { done: number; planned: number; of: string }) {
  return (
    <label className="progress">
      <span className="muted">{planned ? `${count(done)} of ${count(planned)} ${of}` : `No ${of} yet`}</span>
      <progress value={done} max={Math.max(planned, 1)} />
    </label>
  );
}
