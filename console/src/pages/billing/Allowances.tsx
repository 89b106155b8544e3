import { graphql, type ResultOf } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { BALANCE } from "../../jobs/Takes";
import { Facts } from "../../ui/Figures";
import { count } from "../../ui/format";
import { Loaded } from "../../ui/Loaded";
import { Section } from "../../ui/Page";
import { Badge } from "../../ui/Status";
import "./billing.css";

const USAGE = graphql(
  `
    query Allowances {
      usage {
        simulated {
          ...BalanceParts
        }
        judged {
          ...BalanceParts
        }
      }
    }
  `,
  [BALANCE],
);

export function Allowances() {
  const read = useRead(USAGE, {}, { every: 10_000 });
  return (
    <Section title="Allowances this month" about="Both start afresh on the 1st, at midnight UTC.">
      <Loaded read={read}>
        {({ usage }) => (
          <div className="columns allowances">
            <Allowance
              name="Simulated conversations"
              balance={usage.simulated}
              about="Played against your agents by checks, comparisons and other jobs."
              whenSpent="No job that needs them can start until the 1st, or until the plan changes."
            />
            <Allowance
              name="Judged conversations"
              balance={usage.judged}
              about="Production conversations read by the judge, also for previews and backfills."
              whenSpent="Ended conversations wait to be judged until the 1st, or until the plan changes."
            />
          </div>
        )}
      </Loaded>
    </Section>
  );
}

function Allowance(props: {
  name: string;
  balance: ResultOf<typeof BALANCE>;
  about: string;
  whenSpent: string;
}) {
  const { used, reserved, limit, left } = props.balance;
  const isSpent = left !== null && left <= 0;
  const width = (part: number) => `${(100 * part) / Math.max(limit ?? 0, used + reserved, 1)}%`;
  return (
    <section className="card stack tight" aria-label={props.name}>
      <div className="row spread">
        <h3>{props.name}</h3>
        {isSpent && <Badge tone="warn">None left</Badge>}
      </div>
      <p>
        <span className="figure">{limit === null ? "Unlimited" : count(left)}</span>
        {limit !== null && <span className="muted"> left of {count(limit)}</span>}
      </p>
      {limit !== null && (
        <svg className="allowance-bar" aria-hidden="true">
          <rect className="held" width={width(used + reserved)} />
          <rect width={width(used)} />
        </svg>
      )}
      <Facts of={{ Used: count(used), "Held by running jobs": count(reserved) }} />
      <small>{props.about}</small>
      {isSpent && (
        <p>
          {props.whenSpent} {reserved > 0 && "Running jobs give back what they do not use."}
        </p>
      )}
    </section>
  );
}
