/** A test as the server stores it: the agent file's shape, without its short forms and its defaults. */

import { graphql, type ResultOf } from "../../api/graphql";

export interface Call {
  tool: string;
  with?: Record<string, unknown>;
}

export interface Expectation {
  says?: string;
  never_says?: string;
  matches?: string;
  calls?: Call;
  never_calls?: Call;
  only_calls?: { required?: Call[]; optional?: Call[]; at_least?: number };
  rubric?: string;
}

export interface Message {
  role: string;
  content?: string | { text?: string; type?: string }[] | null;
  tool_calls?: { function: { name: string; arguments: string } }[];
}

export interface Definition {
  name: string;
  intent?: string;
  values?: Record<string, string>;
  customer: { prefix?: Message[]; says?: string[]; goal?: string; max_turns?: number };
  tool_results?: Record<string, unknown>;
  recorded_results?: (Call & { result: unknown })[];
  when?: { calls?: Call; says?: string; turn?: number };
  expect: Expectation[];
}

export const DEFAULT_MAX_TURNS = 8;

export const TEST = graphql(`
  fragment TestParts on Test {
    uid
    name
    origin
    basis
    setAside
    createdAt
  }
`);

const ORIGINS = {
  FILE: "The agent file",
  API: "The console or the API",
  COVERAGE: "A good conversation",
  FINDING: "A finding",
  SCENARIO: "A stress test",
};

export function originOf({ origin, basis }: Pick<ResultOf<typeof TEST>, "origin" | "basis">): string {
  return origin === "COVERAGE" && basis === "IMITATION"
    ? "A conversation: it imitates live"
    : ORIGINS[origin];
}
