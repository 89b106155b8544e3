import type { ResultOf } from "../../api/graphql";
import type { BALANCE } from "../../jobs/Takes";
import { Facts } from "../../ui/Figures";
import { count, plural } from "../../ui/format";
import { Notice, PlanRequestLink } from "../../ui/Notice";

export function leftOf({ left, limit }: ResultOf<typeof BALANCE>): string {
  return left === null ? "Unlimited" : `${count(left)} of ${count(limit)}`;
}

interface Props {
  conversations: number;
  allowance: ResultOf<typeof BALANCE>;
  cost?: string;
}

/** What queueing conversations for the judge takes. Unlike a job it reserves nothing, so it is never refused. */
export function Uses({ conversations, allowance, cost }: Props) {
  return (
    <div className="stack" aria-live="polite">
      <div className="card">
        <Facts
          of={{
            Uses: plural(conversations, "judged conversation"),
            "Estimated cost": cost,
            "Left this month": leftOf(allowance),
          }}
        />
      </div>
      {allowance.left !== null && conversations > allowance.left && (
        <Notice tone="warn">
          <p>
            That is more than is left. The rest will wait for the 1st or a larger plan. <PlanRequestLink />
          </p>
        </Notice>
      )}
    </div>
  );
}
