import type { Estimate, Gate } from "./status";
import { asPercentage, difference, interval, written } from "./units";

/** Of the track's width, on each side of the red zone's edge. What is left is for an interval with no bound. */
const REACH_PERCENT = 44;

/** The red zone's edge is always in the middle, and each gate has a scale of its own. */
export function IntervalBar({ gate, bar, edge }: { gate: Gate; bar: Estimate; edge: number }) {
  const isTime = gate.unit === "MILLISECONDS";
  const margin = gate.margin === null ? null : gate.higherIsWorse ? gate.margin : -gate.margin;
  const guide = isTime ? (gate.current.estimate?.value ?? null) : margin;
  const reach = Math.max(...[bar.low, bar.value, bar.high, guide].map((at) => Math.abs((at ?? edge) - edge)));
  const x = (value: number) => 50 + (reach ? ((value - edge) / reach) * REACH_PERCENT : 0);
  const [from, to] = [bar.low === null ? 0 : x(bar.low), bar.high === null ? 100 : x(bar.high)];

  const span = isTime ? interval(bar, gate.unit) : difference(bar, gate.unit);
  const zone = `Red ${gate.higherIsWorse ? "above" : "below"} ${isTime ? written(edge, gate.unit) : "0"}`;
  return (
    <figure className="gate-bar">
      <div className="gate-track" role="img" aria-label={`The candidate's 95% interval is ${span}. ${zone}.`}>
        <span className="gate-zone" data-side={gate.higherIsWorse ? "right" : "left"} />
        {guide !== null && <span className="gate-guide" style={{ left: `${x(guide)}%` }} />}
        <span
          className="gate-span"
          data-open-low={bar.low === null}
          data-open-high={bar.high === null}
          style={{ left: `${from}%`, width: `${to - from}%` }}
        />
        <span className="gate-point" style={{ left: `${x(bar.value)}%` }} />
      </div>
      <figcaption>
        <span className="gate-interval">{span}</span>
        <span>
          {zone}
          {!isTime && gate.margin !== null && `, margin ${asPercentage(gate.margin)}`}
        </span>
      </figcaption>
    </figure>
  );
}
