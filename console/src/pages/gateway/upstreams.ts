import { graphql, type ResultOf } from "../../api/graphql";
import { exactDollars } from "../../ui/format";

export const UPSTREAM = graphql(`
  fragment UpstreamParts on Upstream {
    arm
    baseUrl
    model
    operatorServed
    price {
      input
      cachedInput
      output
    }
    setAt
    hasKey
    keyHeader
    timeoutSeconds
    idleSeconds
    asksForUsage
  }
`);

export type Upstream = ResultOf<typeof UPSTREAM>;
export type Arm = Upstream["arm"];

export const ARMS: Record<Arm, string> = { INCUMBENT: "Current model", CANDIDATE: "Candidate" };

export function rates({ input, cachedInput, output }: Upstream["price"]): string {
  return `${exactDollars(input)} input, ${exactDollars(cachedInput ?? input)} cached, ${exactDollars(output)} output`;
}
