import { useMutation } from "@tanstack/react-query";
import { createContext, use, useLayoutEffect, useState, type ReactNode } from "react";
import { refusalOf } from "../api/refusals";
import { RefusalNotice } from "./Notice";
import { Badge } from "./Status";
import { Values } from "./values";

export type Look = "primary" | "danger" | "quiet";

const Holds = createContext<(change: (holds: number) => number) => void>(() => {});

/** Keeps the form around it from being submitted, such as until a job's cost is known. */
export function useHold(isHolding: boolean): void {
  const setHolds = use(Holds);
  useLayoutEffect(() => {
    if (!isHolding) return;
    setHolds((holds) => holds + 1);
    return () => setHolds((holds) => holds - 1);
  }, [isHolding, setHolds]);
}

interface Props {
  /** The button's words. */
  submit: string;
  look?: Look;
  onSubmit: (values: Values) => Promise<unknown>;
  /** Shown beside the button once it has worked. */
  done?: string;
  onCancel?: () => void;
  children?: ReactNode;
}

/** A refusal is shown in place, and what was typed stays. */
export function Form({ submit, look = "primary", onSubmit, done, onCancel, children }: Props) {
  const sending = useMutation({ mutationFn: onSubmit });
  const [holds, setHolds] = useState(0);
  return (
    <form
      className="stack"
      onChange={() => sending.isSuccess && sending.reset()}
      onSubmit={(event) => {
        event.preventDefault();
        event.stopPropagation();
        if (!sending.isPending && !holds) sending.mutate(new Values(new FormData(event.currentTarget)));
      }}
    >
      <Holds value={setHolds}>{children}</Holds>
      {sending.error && <RefusalNotice refusal={refusalOf(sending.error)} />}
      <div className="row buttons">
        {onCancel && (
          <button type="button" onClick={onCancel}>
            Cancel
          </button>
        )}
        <button type="submit" className={look} disabled={holds > 0} aria-disabled={sending.isPending}>
          {submit}
        </button>
        {done && <span role="status">{sending.isSuccess && <Badge tone="good">{done}</Badge>}</span>}
      </div>
    </form>
  );
}
