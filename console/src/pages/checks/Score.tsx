import { graphql, type ResultOf } from "../../api/graphql";
import { count } from "../../ui/format";

export const TALLY = graphql(`
  fragment CheckTally on Tally {
    passed
    failed
    notReached
    broke
    reached
  }
`);

type Tally = ResultOf<typeof TALLY>;

const ENDINGS = ["passed", "failed", "notReached", "broke"] as const;
const MOST_DOTS = 5;

export const passedOf = (tally: Tally): string => `${count(tally.passed)} of ${count(tally.reached)}`;

export function gapsOf({ broke, notReached }: Tally): string {
  return [broke && `${count(broke)} broke`, notReached && `${count(notReached)} not reached`]
    .filter(Boolean)
    .join(", ");
}

/** A dot for each replay, or a bar once they are many. The words beside it say the same. */
export function Score({ tally }: { tally: Tally }) {
  const played = ENDINGS.reduce((sum, ending) => sum + tally[ending], 0);
  if (!played) return <span className="muted">None yet</span>;
  const isFew = played <= MOST_DOTS;
  return (
    <>
      <span className="check-score">
        <span className={isFew ? "check-dots" : "check-strip"} aria-hidden="true">
          {ENDINGS.flatMap((ending) =>
            Array.from({ length: isFew ? tally[ending] : Math.min(tally[ending], 1) }, (_, at) => (
              <i key={ending + at} data-ending={ending} style={isFew ? {} : { flexGrow: tally[ending] }} />
            )),
          )}
        </span>
        {passedOf(tally)}
      </span>
      <small>{gapsOf(tally)}</small>
    </>
  );
}
