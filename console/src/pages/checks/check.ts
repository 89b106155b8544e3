import { graphql, type ResultOf } from "../../api/graphql";
import { RUN } from "../../jobs/Run";
import { VERDICT } from "../../jobs/Verdict";
import { count } from "../../ui/format";
import { TALLY } from "./Score";

/** What `candidateName` needs. */
export const NAMES = graphql(`
  fragment CheckNames on Check {
    live {
      model {
        name
      }
      configuration {
        number
      }
    }
    candidate {
      model {
        name
      }
      configuration {
        number
      }
    }
  }
`);

const SIDE = graphql(
  `
    fragment CheckSide on Side {
      uid
      model {
        uid
        name
      }
      configuration {
        number
        isLive
      }
      tally {
        ...CheckTally
      }
      measuredConversations
      costPerConversation
      medianFirstReplyMs
      p95FirstReplyMs
    }
  `,
  [TALLY],
);

export const CHECK = graphql(
  `
    query Check($uid: ID!) {
      check(uid: $uid) {
        ...RunParts
        ...VerdictParts
        reasons
        continuesUid
        continuationUid
        shortlistUid
        trainingUid
        offersMakeItPass
        offersSwitchLive
        costRatio
        live {
          ...CheckSide
        }
        candidate {
          ...CheckSide
        }
        decisive {
          marginPoints
          budget
          rounds
          summary
          notRuledOut
          interval {
            low
            difference
            high
          }
        }
        decisiveOffer {
          marginPoints
          budget
          likelyReplays
          likelyCost
        }
        leftOut {
          uid
          name
        }
      }
    }
  `,
  [RUN, VERDICT, SIDE],
);

export type Check = ResultOf<typeof CHECK>["check"];
type Names = Pick<ResultOf<typeof NAMES>, "live" | "candidate">;

export const liveName = (check: Names): string => check.live.model?.name ?? "live";

/** A model's name alone would pass for a verdict on the live prompt. */
export function candidateName({ live, candidate }: Names): string {
  const name = candidate.model?.name ?? "the candidate";
  const { number } = candidate.configuration;
  return number === live.configuration.number ? name : `${name} with configuration ${number}`;
}

/** Of the candidate's cost over live's. Rounding never makes it free, or level. */
export function costChange(ratio: number): string {
  if (ratio === 1) return "The same";
  if (ratio > 0 && ratio < 0.01) return "Over 99% less";
  const points = Math.abs(ratio - 1) * 100;
  return `${points < 1 ? "Under 1" : count(points)}% ${ratio < 1 ? "less" : "more"}`;
}
