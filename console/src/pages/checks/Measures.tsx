import { graphql } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { Stat, Stats } from "../../ui/Figures";
import { cents, dollars, duration, plural } from "../../ui/format";
import { Badge } from "../../ui/Status";
import { costChange, type Check } from "./check";
import { gapsOf, passedOf } from "./Score";

const PROJECTION = graphql(`
  query CheckProjection($uid: ID!) {
    check(uid: $uid) {
      projectedSavings {
        spend
        projectedSpend
        saving
      }
    }
  }
`);

/** The candidate's figures, each over live's. */
export function Measures({ check }: { check: Check }) {
  const { live, candidate, costRatio, verdict } = check;
  if (!verdict && !candidate.measuredConversations) return null;
  const gaps = gapsOf(candidate.tally);
  return (
    <section className="stack tight" aria-label="Cost and latency">
      <Stats>
        <Stat
          label={verdict ? "Replays passed" : "Replays passed so far"}
          value={passedOf(candidate.tally)}
          note={`${gaps && `${gaps}. `}Live passed ${passedOf(live.tally)}`}
        />
        <Stat
          label="Cost per conversation"
          value={
            <span className="row">
              {dollars(candidate.costPerConversation)}
              {costRatio !== null && <Badge>{costChange(costRatio)}</Badge>}
            </span>
          }
          note={`Live: ${dollars(live.costPerConversation)}`}
        />
        <Stat
          label="First reply, median"
          value={duration(candidate.medianFirstReplyMs)}
          note={`Live: ${duration(live.medianFirstReplyMs)}`}
        />
        {verdict && <Projection check={check} />}
      </Stats>
      <small>
        Measured on {plural(candidate.measuredConversations, "replay")} a side, at list prices
        {check.trainingUid && " and the trained model's own"}. First reply at p95:{" "}
        {duration(candidate.p95FirstReplyMs)}, and {duration(live.p95FirstReplyMs)} on live.
      </small>
    </section>
  );
}

function Projection({ check }: { check: Check }) {
  const { data, error } = useRead(PROJECTION, { uid: check.uid });
  const line = data?.check.projectedSavings;
  const isDearer = line?.saving.startsWith("-");
  const label = isDearer ? "Projected extra cost" : "Projected savings";
  if (!data) return <Stat label={label} value={error ? "unknown" : "…"} note={error?.message} />;
  if (!line) {
    const why = check.costRatio === null ? "The costs could not be compared" : "No priced traffic in 30 days";
    return <Stat label={label} value="unknown" note={why} />;
  }
  return (
    <Stat
      label={label}
      value={cents(line.saving.replace("-", ""))}
      note={`The last 30 days' ${cents(line.spend)} would have been ${cents(line.projectedSpend)}`}
    />
  );
}
