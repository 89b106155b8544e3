import { graphql } from "../api/graphql";
import { usePages, useWhole } from "../api/reading";

const MODELS = graphql(`
  query ModelNames($after: String) {
    models(first: 200, after: $after) {
      nodes {
        name
        operatorServed
      }
      pageInfo {
        hasNextPage
        endCursor
      }
    }
  }
`);

/** The whole catalog, for choosing from. */
export function useModels() {
  return useWhole(usePages(MODELS, {}, (result) => result.models));
}
