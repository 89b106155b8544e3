import { graphql } from "./graphql";

export const REFUSAL = graphql(`
  fragment RefusalParts on Refusal {
    __typename
    code
    message
    remedy
    problems {
      field
      message
      line
    }
  }
`);

export interface Refusal {
  code: string;
  message: string;
  remedy: string;
  problems?: readonly { field: string; message: string; line: number | null }[];
}

export class Refused extends Error {
  constructor(readonly refusal: Refusal) {
    super(refusal.message);
  }
}

/** For a mistake that a form finds before it asks the server. */
export function invalid(message: string, remedy: string): Refused {
  return new Refused({ code: "INVALID_INPUT", message, remedy });
}

export function refusalOf(error: unknown): Refusal {
  if (error instanceof Refused) return error.refusal;
  return {
    code: "INTERNAL",
    message: `The console met a fault: ${String(error)}`,
    remedy: "Reload the page.",
  };
}

export function fromGraphQL(error: { message: string; extensions?: Record<string, unknown> }): Refused {
  const { code = "INVALID_INPUT", remedy = "" } = error.extensions ?? {};
  return new Refused({ code: String(code), message: error.message, remedy: String(remedy) });
}
