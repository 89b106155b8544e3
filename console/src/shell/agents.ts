import { graphql } from "../api/graphql";
import { usePages, useWhole } from "../api/reading";

const AGENTS = graphql(`
  query AgentNames($after: String) {
    agents(first: 200, after: $after) {
      nodes {
        uid
        name
      }
      pageInfo {
        hasNextPage
        endCursor
      }
    }
  }
`);

export function useAgents() {
  return useWhole(usePages(AGENTS, {}, (result) => result.agents));
}
