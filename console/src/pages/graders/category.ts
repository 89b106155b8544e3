import { graphql, type ResultOf } from "../../api/graphql";
import { paths } from "../../paths";

export const GRADER = graphql(`
  fragment GraderParts on Grader {
    uid
    version
    when
    expectations
    isJudged
    publishedAt
  }
`);
export const CATEGORY = graphql(
  `
    fragment CategoryParts on Category {
      name
      critical
      published {
        ...GraderParts
      }
      draft {
        ...GraderParts
      }
    }
  `,
  [GRADER],
);
export const SET_CATEGORY = graphql(`
  mutation SetCategory($agent: String!, $name: String!, $critical: Boolean!) {
    setCategory(agent: $agent, name: $name, critical: $critical) {
      ... on Category {
        name
      }
    }
  }
`);
export const CRITICAL_MEANS =
  "One candidate conversation that fails a critical category fails a rollout's gate.";

export type Grader = ResultOf<typeof GRADER>;
export type Category = ResultOf<typeof CATEGORY>;

/** Whether a grading's `rule` asks just what the grader does. */
export function isRuleOf(rule: unknown, grader: Grader): boolean {
  const { when, expect } = rule as { when?: unknown; expect?: unknown };
  return JSON.stringify([when, expect]) === JSON.stringify([grader.when, grader.expectations]);
}

/** A name may hold a slash, so it is not part of the path. */
export const categoryPath = (agent: string, name: string) =>
  `${paths.graders(agent)}/category?${new URLSearchParams({ name })}`;
