import { graphql, type ResultOf } from "../../api/graphql";
import { VERDICT } from "../../jobs/Verdict";

export const TRAINING = graphql(
  `
    query Training($uid: ID!) {
      training(uid: $uid) {
        uid
        status
        error
        startedBy
        createdAt
        endedAt
        trainer
        baseModel
        activity
        notes
        model
        options {
          epochs
          learningRate
          batchSize
          rank
          maxTokens
          skipLong
        }
        progress {
          done
          planned
        }
        losses {
          step
          train
          validation
        }
        agent {
          uid
          rollout {
            incumbent {
              model
            }
            candidate {
              baseUrl
              model
            }
          }
        }
        dataset {
          uid
          number
        }
        serving {
          baseUrl
          model
          baseName
          hasKey
          keyHeader
          timeoutSeconds
          price {
            input
            cachedInput
            output
          }
        }
        seenTests {
          uid
          name
        }
        verifications(first: 1) {
          nodes {
            uid
            endedAt
            improvement
          }
        }
        checks(first: 1) {
          nodes {
            ...VerdictParts
            changesConfiguration
            endedAt
          }
        }
      }
    }
  `,
  [VERDICT],
);

export type Training = ResultOf<typeof TRAINING>["training"];

export function isCandidate({ agent, serving }: Training): boolean {
  const candidate = agent.rollout?.candidate;
  return !!serving && candidate?.model === serving.model && candidate.baseUrl === serving.baseUrl;
}
