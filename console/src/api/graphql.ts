import { initGraphQLTada } from "gql.tada";
import type { introspection } from "./schema";

/** Gives an operation its types from `schema.graphql`. Money stays a string, so that it is never rounded by accident. */
export const graphql = initGraphQLTada<{
  introspection: introspection;
  disableMasking: true;
  scalars: { ID: string; Count: number; Date: string; DateTime: string; Decimal: string; JSON: unknown };
}>();

export type { ResultOf, TadaDocumentNode as Operation, VariablesOf } from "gql.tada";
export type Role = ReturnType<typeof graphql.scalar<"Role">>;
