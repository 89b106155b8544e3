import { count, plural } from "../../ui/format";
import type { Check } from "./check";

const SIGNED = new Intl.NumberFormat("en-US", { signDisplay: "exceptZero", maximumFractionDigits: 1 });
const ROOM = 1.15;

type Decisive = NonNullable<Check["decisive"]>;

export function Interval({ decisive, isFinal }: { decisive: Decisive; isFinal: boolean }) {
  const { interval, marginPoints, rounds, budget, summary } = decisive;
  return (
    <section className="card stack tight" aria-label="Pass rate against the margin">
      <div className="row spread">
        <h2>Pass rate against the margin</h2>
        <small>
          {plural(rounds, "round")}
          {!isFinal && " so far"}, on a budget of {count(budget)} replays
        </small>
      </div>
      {interval && <Chart {...interval} margin={marginPoints} />}
      <p>{summary}</p>
      {!isFinal && <small>A pass needs the whole interval clear of the red zone.</small>}
    </section>
  );
}

function Chart({ low, difference, high, margin }: NonNullable<Decisive["interval"]> & { margin: number }) {
  const from = Math.min(low, -2 * margin) * ROOM;
  const to = Math.max(high, margin) * ROOM;
  const along = (points: number) => `${((points - from) / (to - from)) * 100}%`;
  return (
    <div className="check-interval" aria-hidden="true">
      <div className="check-red" style={{ width: along(-margin) }} />
      <div className="check-level" style={{ left: along(0) }} />
      <div className="check-range" style={{ left: along(low), width: along(from + high - low) }} />
      <div className="check-estimate" style={{ left: along(difference) }} />
      <span className="check-over" style={{ left: along(difference) }}>
        {SIGNED.format(difference)}
      </span>
      <span style={{ left: along(-margin), translate: "-100%" }}>{SIGNED.format(-margin)}</span>
      <span style={{ left: along(0), translate: "-0.25em" }}>0</span>
    </div>
  );
}
