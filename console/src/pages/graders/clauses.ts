import { invalid } from "../../api/refusals";
import type { Values } from "../../ui/values";

/** One expectation or condition, as a kind and a line of text. What has no plain form is of the kind `json`. */
export interface Clause {
  kind: string;
  value: string;
}
export type Kinds = Record<string, string>;

const OF_THE_AGENT = {
  says: "The agent says",
  never_says: "The agent never says",
  matches: "The agent's words match",
  calls: "The agent calls",
  never_calls: "The agent never calls",
};
export const EXPECTATIONS: Kinds = { rubric: "The judge agrees that", ...OF_THE_AGENT };
export const POINTS: Kinds = {
  calls: "The agent calls",
  says: "The agent says",
  turn: "It reaches customer turn",
};
export const CONDITIONS: Kinds = {
  customer_says: "The customer says",
  customer_matches: "The customer's words match",
  customer_turns_over: "The customer's turns exceed",
  ...OF_THE_AGENT,
};
export const NUMBERS = ["turn", "customer_turns_over"];

export function clausesOf(stored: unknown, kinds: Kinds): Clause[] {
  return ([stored ?? []].flat() as object[]).map((each) => {
    const [[kind, given], ...others] = Object.entries(each) as [[string, unknown], ...unknown[]];
    const isBareCall = typeof given === "object" && Object.keys(given ?? {}).join() === "tool";
    const value = isBareCall ? (given as { tool: string }).tool : given;
    return typeof value === "object" || others.length || !(kind in kinds)
      ? { kind: "json", value: JSON.stringify(each) }
      : { kind, value: String(value) };
  });
}

/** What the `ClauseFields` of this name was submitted with, in the agent file's shape. */
export function written(values: Values, name: string): unknown[] {
  const texts = values.all(`${name}-value`);
  return values.all(`${name}-kind`).map((kind, at) => {
    const text = texts[at] ?? "";
    if (kind !== "json") return { [kind]: NUMBERS.includes(kind) ? Number(text) : text };
    try {
      return JSON.parse(text);
    } catch (error) {
      throw invalid(`That is not JSON: ${(error as Error).message}`, "Correct it, and save again.");
    }
  });
}

/** Saving under a name that is taken would replace what has it, without a word. */
export function requireNew(name: string, taken: string[], what: string): void {
  if (taken.includes(name.replaceAll(/\s+/g, " "))) {
    throw invalid(`There is already a ${what} named ${name}.`, "Choose another name, or edit that one.");
  }
}
