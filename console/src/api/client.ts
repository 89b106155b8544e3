import { Kind, print, visit, type DocumentNode, type FieldNode } from "@0no-co/graphql.web";
import { QueryClient } from "@tanstack/react-query";
import type { Operation } from "./graphql";
import { fromGraphQL, REFUSAL, refusalOf, Refused, type Refusal } from "./refusals";

const UNREACHABLE = {
  code: "UNREACHABLE",
  message: "The server did not answer.",
  remedy:
    "Check your connection and that Duet is running. If you were changing something, look before you repeat it.",
};

/** The only root field of a result, with `Refusal` taken out of its union. */
export type Granted<Result> = Exclude<Result[keyof Result], { __typename?: "Refusal" }>;

export const cache = new QueryClient({
  defaultOptions: {
    queries: {
      // Duet often runs on this machine, where it answers with the network off.
      networkMode: "always",
      retry: (failures, error) => failures < 1 && refusalOf(error).code === UNREACHABLE.code,
    },
    mutations: { networkMode: "always" },
  },
});

export async function request<Result, Variables>(
  operation: Operation<Result, Variables>,
  variables: Variables,
): Promise<Result> {
  const body = JSON.stringify({ query: print(operation), variables });
  const answer = await fetch("/graphql", {
    method: "POST",
    headers: { "content-type": "application/json" },
    body,
  })
    .then((response) => response.json())
    .catch(() => ({}));
  if (answer.errors?.length) throw fromGraphQL(answer.errors[0]);
  if (!answer.data) throw new Refused(UNREACHABLE);
  return answer.data;
}

/** For a mutation or a preview. `Refusal` is selected here, so that no caller can take one for success. */
export async function requestGranted<Result, Variables>(
  operation: Operation<Result, Variables>,
  variables: Variables,
): Promise<Granted<Result>> {
  const data = await request(selectingRefusal(operation) as typeof operation, variables);
  const [result] = Object.values(data as object) as [{ __typename?: string }];
  if (result.__typename === "Refusal") throw new Refused(result as Refusal);
  return result as Granted<Result>;
}

/** Runs a mutation and reads the page again. A refusal does too, since it often means that the page was stale. */
export async function act<Result, Variables>(
  mutation: Operation<Result, Variables>,
  variables: NoInfer<Variables>,
): Promise<Granted<Result>> {
  try {
    return await requestGranted(mutation, variables);
  } finally {
    void cache.invalidateQueries();
  }
}

function selectingRefusal(operation: DocumentNode): DocumentNode {
  const [fragment] = (REFUSAL as DocumentNode).definitions;
  const refusal = { ...fragment, kind: Kind.INLINE_FRAGMENT };
  return visit(operation, {
    OperationDefinition(node) {
      const [root] = node.selectionSet.selections as [FieldNode];
      const selections = [...(root.selectionSet?.selections ?? []), refusal];
      const field = { ...root, selectionSet: { ...root.selectionSet, selections } };
      return { ...node, selectionSet: { ...node.selectionSet, selections: [field] } };
    },
  });
}
