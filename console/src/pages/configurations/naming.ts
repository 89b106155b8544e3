import { graphql, type ResultOf } from "../../api/graphql";
import { paths } from "../../paths";

export const CONFIGURATION = graphql(`
  fragment ConfigurationParts on Configuration {
    uid
    number
    createdAt
    isLive
    model
    prompt
    values
    parameters
    tools
    endpoint {
      url
      contract
      model
      concurrency
      timeoutSeconds
      hasKey
    }
  }
`);

export type Configuration = ResultOf<typeof CONFIGURATION>;
export type Listed = Pick<Configuration, "uid" | "number" | "isLive" | "model">;

export function nameOf({ number, model, isLive }: Omit<Listed, "uid">): string {
  return `Configuration ${number}${model ? ` on ${model}` : ""}${isLive ? " (live)" : ""}`;
}

/** The address at which a configuration is shown, against the live one if it is another. */
export function differenceOf(agent: string, uid: string): string {
  return `${paths.configurations(agent)}?show=${uid}`;
}
