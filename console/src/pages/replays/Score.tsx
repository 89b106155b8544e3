import { graphql, type ResultOf } from "../../api/graphql";
import { count } from "../../ui/format";
import { Badge, Status, type Tone } from "../../ui/Status";

export const TALLY = graphql(`
  fragment ScoreParts on Tally {
    passed
    failed
    notReached
    broke
  }
`);

export type Tally = ResultOf<typeof TALLY>;

export const played = (tally: Tally): number => tally.passed + tally.failed + tally.notReached + tally.broke;

export function toneOfTally(tally: Tally): Tone {
  if (tally.failed || tally.broke) return "bad";
  return tally.notReached ? "warn" : tally.passed ? "good" : "plain";
}

export function scoreInWords(tally: Tally): string {
  return [
    `${count(tally.passed)} of ${count(played(tally))} passed`,
    tally.broke && `${count(tally.broke)} broke`,
    tally.notReached && `${count(tally.notReached)} not reached`,
  ]
    .filter(Boolean)
    .join(", ");
}

/** How one test's replays ended on one side. */
export function Score({ tally }: { tally: Tally }) {
  if (!played(tally)) return <span className="muted">Not replayed</span>;
  if (played(tally) > 1) return <Badge tone={toneOfTally(tally)}>{scoreInWords(tally)}</Badge>;
  return (
    <Status
      value={tally.passed ? "PASSED" : tally.failed ? "FAILED" : tally.broke ? "BROKE" : "NOT_REACHED"}
    />
  );
}
