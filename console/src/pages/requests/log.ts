import { graphql, type ResultOf, type VariablesOf } from "../../api/graphql";

const ANSWER = graphql(`
  fragment AnswerParts on ConversationTurn {
    role
    text
    toolCalls {
      name
      arguments
    }
  }
`);

export const REQUESTS = graphql(
  `
    query GatewayRequests($agent: String!, $where: GatewayRequestFilter, $after: String) {
      gatewayRequests(agent: $agent, where: $where, first: 25, after: $after) {
        nodes {
          uid
          startedAt
          conversationId
          conversationUid
          count
          stage
          arm
          streamed
          outcome
          status
          inputTokens
          cachedTokens
          outputTokens
          cost
          latencyMs
          firstTokenMs
          error
          failedOver
          failoverCause
          failoverCost
          notLogged
          upstream {
            model
          }
          shadow {
            outcome
            latencyMs
            cost
            error
            upstream {
              model
            }
            answer {
              ...AnswerParts
            }
            servedAnswer {
              ...AnswerParts
            }
          }
        }
        pageInfo {
          hasNextPage
          endCursor
        }
      }
    }
  `,
  [ANSWER],
);

export type Request = ResultOf<typeof REQUESTS>["gatewayRequests"]["nodes"][number];
export type Where = NonNullable<VariablesOf<typeof REQUESTS>["where"]>;

/** Any other row is of a request that no model got, or whose record is gone. */
export const reachedAModel = ({ outcome }: Request): boolean => outcome !== "THROTTLED" && outcome !== "LOST";
