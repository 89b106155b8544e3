import { graphql, type ResultOf } from "../../api/graphql";

export const SIDE_NAME = graphql(`
  fragment SideNameParts on Side {
    uid
    configuration {
      uid
      number
    }
    model {
      name
    }
  }
`);

export function sideName({ configuration, model }: ResultOf<typeof SIDE_NAME>): string {
  return `Configuration ${configuration.number}${model ? ` on ${model.name}` : ""}`;
}
