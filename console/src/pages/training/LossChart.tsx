import { count } from "../../ui/format";
import { Table } from "../../ui/Table";
import { Folded } from "../replays/Folded";
import type { Training } from "./training";

const KINDS = { train: "Training", validation: "Validation" } as const;
type Kind = keyof typeof KINDS;
const MOST_DOTS = 30;

const figure = (loss: number | undefined) => loss?.toFixed(3);

export function LossChart({ losses, planned }: { losses: Training["losses"]; planned: number }) {
  if (!losses.length) return <p className="muted">The trainer has reported none yet.</p>;
  const series = (Object.keys(KINDS) as Kind[])
    .map((kind) => ({
      kind,
      points: losses.flatMap(({ step, [kind]: loss }) => (loss === null ? [] : [{ step, loss }])),
    }))
    .filter(({ points }) => points.length);
  const all = series.flatMap(({ points }) => points);
  const last = Math.max(1, planned, ...all.map(({ step }) => step));
  const low = Math.min(0, ...all.map(({ loss }) => loss));
  const high = roundedUp(Math.max(...all.map(({ loss }) => loss)));
  const x = (step: number) => (step / last) * 100;
  const y = (loss: number) => ((high - loss) / (high - low)) * 100;
  return (
    <>
      <figure className="stack tight">
        {/* In percentages, so that text and dots keep their size at any width. */}
        <svg className="loss-chart" role="img" aria-label="Loss by step. Its figures follow.">
          {[0, high / 2, high].map((loss) => (
            <g key={loss}>
              <line x2="100%" y1={`${y(loss)}%`} y2={`${y(loss)}%`} />
              <text x={-8} y={`${y(loss)}%`} dy="0.35em" textAnchor="end">
                {Number(loss.toPrecision(3))}
              </text>
            </g>
          ))}
          <text y="100%" dy="1.5em">
            Step 0
          </text>
          <text x="100%" y="100%" dy="1.5em" textAnchor="end">
            {count(last)}
          </text>
          {series.map(({ kind, points }) => (
            <g key={kind} data-loss={kind}>
              <svg viewBox="0 0 100 100" preserveAspectRatio="none">
                <polyline points={points.map(({ step, loss }) => `${x(step)},${y(loss)}`).join(" ")} />
              </svg>
              {/* One point makes no line. */}
              {points.length <= (kind === "validation" ? MOST_DOTS : 1) &&
                points.map(({ step, loss }) => (
                  <circle key={step} cx={`${x(step)}%`} cy={`${y(loss)}%`} r={3.5} />
                ))}
            </g>
          ))}
        </svg>
        <figcaption>
          {series.map(({ kind, points }) => (
            <p key={kind}>
              <svg className="loss-key" data-loss={kind} aria-hidden="true">
                <polyline points="0,5 32,5" />
                {kind === "validation" && <circle cx={16} cy={5} r={3.5} />}
              </svg>
              {KINDS[kind]}: {points.length > 1 && `from ${figure(points[0]?.loss)} to `}
              {figure(points.at(-1)?.loss)} at step {count(points.at(-1)?.step)}
            </p>
          ))}
        </figcaption>
      </figure>
      <Folded summary="Loss at each step">
        <Table
          label="Loss"
          rows={[...new Set(losses.map(({ step }) => step))]}
          rowKey={(step) => step}
          columns={[
            { head: "Step", cell: (step) => `Step ${count(step)}` },
            ...series.map(({ kind, points }) => ({
              head: KINDS[kind],
              kind: "number" as const,
              cell: (step: number) => figure(points.find((point) => point.step === step)?.loss),
            })),
          ]}
        />
      </Folded>
    </>
  );
}

/** To one significant digit, for the top of the axis. */
function roundedUp(loss: number): number {
  if (loss <= 0) return 1;
  const unit = 10 ** Math.floor(Math.log10(loss));
  return Math.ceil(loss / unit) * unit;
}
