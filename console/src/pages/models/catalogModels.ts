import { graphql, type ResultOf } from "../../api/graphql";
import { usePages } from "../../api/reading";

const MODELS = graphql(`
  query CheckableModels($after: String) {
    models(first: 200, after: $after) {
      nodes {
        name
        listPrice {
          tiers {
            aboveInputTokens
            input
            cachedInput
            output
          }
        }
      }
      pageInfo {
        hasNextPage
        endCursor
      }
      totalCount
    }
  }
`);

export type CatalogModel = ResultOf<typeof MODELS>["models"]["nodes"][number];

export const useCatalog = () => usePages(MODELS, {}, (result) => result.models);
