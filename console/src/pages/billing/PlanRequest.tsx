import { act } from "../../api/client";
import { graphql } from "../../api/graphql";
import { invalid } from "../../api/refusals";
import { FormDialog } from "../../ui/actions";
import { Checkbox, Input, TextArea } from "../../ui/fields";
import { Badge } from "../../ui/Status";
import type { Values } from "../../ui/values";
import { LimitField, limitOf } from "./LimitField";
import { Wishes, type Plan, type Request } from "./Plan";

const ASK = graphql(`
  mutation RequestPlan(
    $simulated: LimitInput
    $judged: LimitInput
    $billing: Boolean!
    $model: String
    $note: String
  ) {
    requestPlan(
      simulated: $simulated
      judged: $judged
      inferenceBilling: $billing
      invoicePriceFor: $model
      note: $note
    ) {
      __typename
    }
  }
`);
const WITHDRAW = graphql(`
  mutation WithdrawPlanRequest {
    withdrawPlanRequest {
      __typename
    }
  }
`);

async function ask(values: Values) {
  const wishes = {
    simulated: limitOf(values, "simulated"),
    judged: limitOf(values, "judged"),
    billing: values.checked("billing"),
    model: values.optional("model"),
    note: values.optional("note"),
  };
  if (!Object.values(wishes).some(Boolean))
    throw invalid("The request asks for nothing.", "Choose a change, or write a note.");
  return act(ASK, wishes);
}

export function RequestPlan({ plan, request }: { plan: Plan; request: Request | null }) {
  return (
    <FormDialog
      label={request ? "Change the request" : "Request another plan"}
      submit="Send the request"
      look={request ? undefined : "primary"}
      needs="ADMIN"
      onSubmit={ask}
    >
      <p className="muted">
        It goes to the operator, who hosts this server. Your plan stays as it is until they put a new one in
        force.
      </p>
      <LimitField name="simulated" present={plan.simulated} asked={request?.simulated} />
      <LimitField name="judged" present={plan.judged} asked={request?.judged} />
      {plan.percentage === null && (
        <Checkbox
          label="Inference billing"
          name="billing"
          defaultChecked={request?.inferenceBilling}
          hint="Lets the operator's models serve your traffic, for a percentage of what your current model charges."
        />
      )}
      <Input
        label="Invoice price for"
        name="model"
        defaultValue={request?.invoicePriceFor ?? ""}
        hint="Optional. Name your current model if you do not pay its list price. The operator will want to see your invoice."
      />
      <TextArea label="Note" name="note" maxLength={2000} defaultValue={request?.note ?? ""} />
    </FormDialog>
  );
}

export function WaitingRequest({ request }: { request: Request }) {
  return (
    <section className="card stack" aria-label="Your plan request">
      <div className="row spread">
        <div className="row">
          <h2>Your plan request</h2>
          <Badge tone="busy">Waiting for the operator</Badge>
        </div>
        <FormDialog
          label="Withdraw"
          title="Withdraw the request?"
          look="quiet"
          needs="ADMIN"
          onSubmit={() => act(WITHDRAW, {})}
        >
          <p>It leaves the operator's queue, and your plan stays as it is.</p>
        </FormDialog>
      </div>
      <Wishes request={request} />
    </section>
  );
}
