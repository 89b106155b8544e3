import { graphql, type ResultOf } from "../../api/graphql";
import { Facts } from "../../ui/Figures";
import { day } from "../../ui/format";
import { describeRates, minimumOf, monthly, percentage, utc } from "./wording";

export const PLAN = graphql(`
  fragment PlanParts on Plan {
    uid
    since
    simulated
    judged
    percentage
    monthlyMinimum
    invoicePrices {
      model
      input
      cachedInput
      output
      enteredAt
    }
  }
`);
export const REQUEST = graphql(`
  fragment PlanRequestParts on PlanRequest {
    uid
    createdAt
    requestedBy
    simulated {
      conversations
    }
    judged {
      conversations
    }
    inferenceBilling
    invoicePriceFor
    note
    endedAt
    planUid
  }
`);
/** The caller's own, unless the operator names a workspace. */
export const STANDING = graphql(
  `
    query PlanAndRequest($workspace: ID) {
      plan(workspace: $workspace) {
        ...PlanParts
      }
      planRequest(workspace: $workspace) {
        ...PlanRequestParts
      }
    }
  `,
  [PLAN, REQUEST],
);

export type Plan = ResultOf<typeof PLAN>;
export type Request = ResultOf<typeof REQUEST>;

export const waiting = (request: Request | null | undefined) =>
  request && !request.endedAt ? request : null;

export function PlanCard({ plan }: { plan: Plan }) {
  const isBilled = plan.percentage !== null;
  return (
    <div className="card">
      <Facts
        of={{
          "In force": plan.since ? `Since ${utc(plan.since)}` : "The starter plan, which is free",
          "Simulated conversations": monthly(plan.simulated),
          "Judged conversations": monthly(plan.judged),
          "Inference billing":
            plan.percentage !== null
              ? `${percentage(plan.percentage)} of what the current model charges for the same tokens`
              : "None, so the operator's models cannot serve the gateways",
          Minimum: isBilled && minimumOf(plan.monthlyMinimum),
          "Billing prices": (isBilled || plan.invoicePrices.length > 0) && <BillingPrices plan={plan} />,
        }}
      />
    </div>
  );
}

function BillingPrices({ plan }: { plan: Plan }) {
  if (!plan.invoicePrices.length) return "The catalog's list prices";
  return (
    <>
      {plan.invoicePrices.map((price) => (
        <p key={price.model}>
          <span className="strong">{price.model}</span>: {describeRates(price)} (invoice price of{" "}
          {day(price.enteredAt)})
        </p>
      ))}
      <small>A current model that is not listed here has no billing price.</small>
    </>
  );
}

export function Wishes({ request }: { request: Request }) {
  const { simulated, judged, note } = request;
  return (
    <Facts
      of={{
        "Simulated conversations": simulated && monthly(simulated.conversations),
        "Judged conversations": judged && monthly(judged.conversations),
        "Inference billing": request.inferenceBilling && "Wanted",
        "Invoice price for": request.invoicePriceFor,
        Note: note && <span className="said">{note}</span>,
        Sent: `${day(request.createdAt)}, by ${request.requestedBy}`,
      }}
    />
  );
}
