import { graphql, type ResultOf } from "../../api/graphql";
import { RATE, SWITCH } from "../switches/parts";

const COST = graphql(`
  fragment PeriodCostParts on PeriodCost {
    since
    until
    conversations
    priced
    reporting
    reportedCost
    total
    perConversation
    charges {
      model
      bucket
      tokens
      rate
      cost
    }
  }
`);

export const SAVINGS = graphql(
  `
    query Savings($agent: String) {
      savings(agent: $agent) {
        gross
        net
        isCatchingUp
        csv
        provisionalSwitches {
          ...SwitchSummary
        }
        months {
          month
          gross
          net
          lines {
            switch {
              ...SwitchSummary
            }
            gross
            grossLow
            grossHigh
            losses
            net
            whyNotMeasured
            notes
            baseline {
              ...PeriodCostParts
            }
            actual {
              ...PeriodCostParts
            }
            outcomes {
              rate {
                ...RateChangeParts
              }
              valueBefore
              valueAfter
              loss
              isSubtracted
            }
          }
        }
      }
    }
  `,
  [COST, RATE, SWITCH],
);

export type Figures = ResultOf<typeof SAVINGS>["savings"];
export type Month = Figures["months"][number];
export type Line = Month["lines"][number];
export type Cost = ResultOf<typeof COST>;
