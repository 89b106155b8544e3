import type { ReactNode } from "react";
import { graphql, type Operation, type ResultOf } from "../api/graphql";
import { usePreview, type Read } from "../api/reading";
import type { Refusal } from "../api/refusals";
import { Facts } from "../ui/Figures";
import { useHold } from "../ui/Form";
import { count, plural } from "../ui/format";
import { Loaded } from "../ui/Loaded";
import { Prose, RefusalNotice } from "../ui/Notice";

export const BALANCE = graphql(`
  fragment BalanceParts on Balance {
    used
    reserved
    limit
    left
  }
`);

export const PREVIEW = graphql(
  `
    fragment PreviewParts on Preview {
      testCount
      reserves
      marginPoints
      fewestReplays
      notes
      leftOut {
        name
      }
      allowance {
        ...BalanceParts
      }
      refusal {
        code
        message
        remedy
      }
    }
  `,
  [BALANCE],
);

interface Cost {
  reserves: number;
  allowance: ResultOf<typeof BALANCE>;
  notes?: readonly string[];
  refusal?: Refusal | null;
}

interface Props<T> {
  read: Read<T>;
  of: "simulated" | "judged";
  /** Anything else that the job's preview says. */
  children?: (preview: T) => ReactNode;
}

/** What a job takes and what is left. The form around it cannot be submitted until that is known and affordable. */
export function Takes<T extends Cost>({ read, of, children }: Props<T>) {
  useHold(!read.data || !!read.error || !!read.data.refusal);
  return (
    <Loaded read={read}>
      {(preview) => {
        const { reserves, allowance, notes = [], refusal } = preview;
        const left =
          allowance.left === null ? "Unlimited" : `${count(allowance.left)} of ${count(allowance.limit)}`;
        return (
          <div className="stack" aria-live="polite">
            <div className="card stack tight">
              <Facts
                of={{
                  Reserves: reserves ? plural(reserves, `${of} conversation`) : "Nothing",
                  "Left this month": left,
                }}
              />
              {reserves > 0 && <small>What it does not use is given back when it ends.</small>}
            </div>
            {children?.(preview)}
            {notes.map((note) => (
              <p key={note} className="muted">
                <Prose text={note} />
              </p>
            ))}
            {refusal && <RefusalNotice refusal={refusal} />}
          </div>
        );
      }}
    </Loaded>
  );
}

export type Preview = ResultOf<typeof PREVIEW>;

interface JobPreviewProps<Result, Variables> {
  /** Its only field gives a `PreviewResult`, and selects `...PreviewParts`. */
  query: Operation<Result, Variables>;
  variables: NoInfer<Variables>;
  children?: (preview: Preview) => ReactNode;
}

export function JobPreview<
  Result extends Record<keyof Result, Preview | { __typename?: "Refusal" }>,
  Variables,
>(props: JobPreviewProps<Result, Variables>) {
  return (
    <Takes read={usePreview(props.query, props.variables) as Read<Preview>} of="simulated">
      {props.children}
    </Takes>
  );
}
