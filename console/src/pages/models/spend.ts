import { graphql, type ResultOf } from "../../api/graphql";
import { VERDICT } from "../../jobs/Verdict";

const CANDIDATE = graphql(
  `
    fragment CandidateParts on Candidate {
      model {
        name
      }
      cost
      saving
      check {
        ...VerdictParts
        offersMakeItPass
        offersSwitchLive
        decisive {
          marginPoints
          notRuledOut
        }
      }
    }
  `,
  [VERDICT],
);

const LINE = graphql(`
  fragment SpendLineParts on SpendLine {
    model
    cost
    calls
    callsWithoutUsage
    callsNotReportingCaching
    unpricedCalls
    inputTokens
    cachedTokens
    outputTokens
  }
`);

export const SPEND = graphql(
  `
    query Spend($agent: String!) {
      spend(agent: $agent) {
        total
        conversations
        conversationsWithKnownCost
        conversationsReportingCost
        reportedCost
        followedStep
        followedCost
        whyNoNextStep
        allCalls {
          calls
          unpricedCalls
          callsWithoutUsage
          callsNotReportingCaching
          cacheTokensAtInputRate
        }
        models {
          ...SpendLineParts
        }
        steps {
          step
          cost
          models {
            model
          }
        }
        candidates {
          ...CandidateParts
        }
        nextStep {
          action
          candidate {
            ...CandidateParts
          }
        }
      }
    }
  `,
  [CANDIDATE, LINE],
);

export type Spend = ResultOf<typeof SPEND>["spend"];
export type Candidate = ResultOf<typeof CANDIDATE>;

export const hasTraffic = (spend: Spend): boolean => spend.conversations + spend.models.length > 0;
