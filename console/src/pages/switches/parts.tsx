import { graphql, type ResultOf } from "../../api/graphql";
import { Input } from "../../ui/fields";
import { count, percent, pValue } from "../../ui/format";
import { Badge } from "../../ui/Status";
import type { Column } from "../../ui/Table";
import type { Values } from "../../ui/values";

export const SWITCH = graphql(`
  fragment SwitchSummary on Switch {
    uid
    origin
    status
    fromModel
    toModel
    switchedAt
    agent {
      uid
      name
    }
    verifiedBy {
      uid
      decisive {
        marginPoints
        notRuledOut
      }
    }
  }
`);

export const RATE = graphql(`
  fragment RateChangeParts on RateChange {
    name
    before {
      count
      of
    }
    after {
      count
      of
    }
    p
    isWorse
    isSignificant
    whyNotCompared
  }
`);

export type Summary = ResultOf<typeof SWITCH>;
export type Rate = ResultOf<typeof RATE>;

export const ORIGINS: Record<Summary["origin"], string> = {
  SWITCH_LIVE: "Switch live",
  DETECTED: "Its traffic",
  ROLLOUT: "A rollout",
  BY_HAND: "A person",
};

export const moveOf = (each: Pick<Summary, "fromModel" | "toModel">): string =>
  `${each.fromModel} to ${each.toModel}`;

export function Verified({ by }: { by: Summary["verifiedBy"] }) {
  if (!by) return <Badge tone="warn">Not checked</Badge>;
  return <Badge tone="good">Verified{by.decisive && ` (${by.decisive.marginPoints}-point margin)`}</Badge>;
}

/** Before, after and p, for a table whose rows each have a rate. */
export function rateColumns<Row>(rateOf: (row: Row) => Rate): Column<Row>[] {
  return [
    { head: "Before", kind: "number", cell: (row) => <Share {...rateOf(row).before} /> },
    { head: "After", kind: "number", cell: (row) => <Share {...rateOf(row).after} /> },
    { head: "p", kind: "number", cell: (row) => <span className="nowrap">{exactP(rateOf(row).p)}</span> },
  ];
}

/** The guard's threshold is below 0.001, so a small p keeps its digits. */
export function exactP(p: number | null): string {
  if (p === null || p >= 0.01) return pValue(p);
  return p < 0.00001 ? "< 0.00001" : p.toPrecision(2);
}

function Share(share: Rate["before"]) {
  if (!share.of) return "–";
  return (
    <>
      {percent(share.count / share.of)}
      <p className="muted nowrap">
        {count(share.count)} of {count(share.of)}
      </p>
    </>
  );
}

/** `timeOf` reads it from the form. */
export function When({ hint, required }: { hint: string; required?: boolean }) {
  return (
    <Input
      label="When it was made"
      name="at"
      type="datetime-local"
      max="9999-12-31T00:00"
      hint={`In your own time zone. ${hint}`}
      required={required}
    />
  );
}

export const timeOf = (values: Values): string => new Date(values.text("at")).toISOString();
