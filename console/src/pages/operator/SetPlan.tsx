import { useState } from "react";
import { act } from "../../api/client";
import { graphql } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { FormDialog } from "../../ui/actions";
import { Checkbox, Input } from "../../ui/fields";
import { useHold } from "../../ui/Form";
import { Loaded } from "../../ui/Loaded";
import { Notice } from "../../ui/Notice";
import type { Values } from "../../ui/values";
import { LimitField, limitOf } from "../billing/LimitField";
import { STANDING, waiting, type Plan, type Request } from "../billing/Plan";
import { describeRates } from "../billing/wording";
import { DECIMAL, PriceFields, priceOf } from "./PriceFields";

const SET = graphql(`
  mutation SetPlan($workspace: ID!, $simulated: LimitInput, $judged: LimitInput, $billing: BillingInput) {
    setPlan(workspace: $workspace, simulated: $simulated, judged: $judged, billing: $billing) {
      __typename
    }
  }
`);

interface Workspace {
  uid: string;
  name: string;
}
interface Terms {
  plan: Plan;
  request: Request | null;
}

async function putInForce(workspace: string, values: Values) {
  const model = values.optional("model");
  const invoicePrices = [
    ...values.all("off").map((name) => ({ model: name, price: null })),
    ...(model ? [{ model, price: priceOf(values) }] : []),
  ];
  const terms = values.checked("billed")
    ? { percentage: values.text("percentage"), monthlyMinimum: values.optional("minimum") ?? "0" }
    : { ends: true };
  return act(SET, {
    workspace,
    simulated: limitOf(values, "simulated"),
    judged: limitOf(values, "judged"),
    billing: { ...terms, invoicePrices },
  });
}

export function SetPlan({
  workspace,
  label,
  look,
}: {
  workspace: Workspace;
  label: string;
  look?: "primary";
}) {
  return (
    <FormDialog
      label={label}
      title={`A new plan for ${workspace.name}`}
      submit="Put in force"
      look={look}
      onSubmit={(values) => putInForce(workspace.uid, values)}
    >
      <Fields workspace={workspace.uid} />
    </FormDialog>
  );
}

function Fields({ workspace }: { workspace: string }) {
  const read = useRead(STANDING, { workspace });
  useHold(!read.data || !!read.error);
  return (
    <Loaded read={read}>
      {({ plan, planRequest }) => {
        const request = waiting(planRequest);
        return (
          // Keyed, so that the fields never keep the terms of a plan that has been replaced.
          <div className="stack" key={`${plan.uid} ${request?.uid}`}>
            <p className="muted">
              {request && `It starts from what ${request.requestedBy} asked for, and answers that request. `}
              Its allowances cover the whole of this month, and its billing starts now.
            </p>
            <LimitField name="simulated" present={plan.simulated} asked={request?.simulated} />
            <LimitField name="judged" present={plan.judged} asked={request?.judged} />
            <BillingFields plan={plan} request={request} />
            <InvoiceFields plan={plan} request={request} />
          </div>
        );
      }}
    </Loaded>
  );
}

function BillingFields({ plan, request }: Terms) {
  const wasBilled = plan.percentage !== null;
  const [isBilled, setBilled] = useState(wasBilled || !!request?.inferenceBilling);
  return (
    <>
      <Checkbox
        label="Inference billing"
        name="billed"
        checked={isBilled}
        onChange={(event) => setBilled(event.target.checked)}
        hint="The models that you serve may answer its traffic."
      />
      {isBilled && (
        <div className="columns narrow">
          <Input
            label="Percentage"
            name="percentage"
            required
            defaultValue={plan.percentage ?? ""}
            hint="Of the current model's price. For 40%, type 40."
            {...DECIMAL}
          />
          <Input
            label="Monthly minimum, in dollars"
            name="minimum"
            defaultValue={wasBilled ? plan.monthlyMinimum : ""}
            hint="Leave it empty for none."
            {...DECIMAL}
          />
        </div>
      )}
      {wasBilled && !isBilled && (
        <Notice tone="warn">
          Its rollouts of the models that you serve are rolled back, and its minimum ends.
        </Notice>
      )}
    </>
  );
}

function InvoiceFields({ plan, request }: Terms) {
  const [isAdding, setAdding] = useState(!!request?.invoicePriceFor);
  return (
    <>
      {plan.invoicePrices.map((price) => (
        <Checkbox
          key={price.model}
          label={`Take off the invoice price for ${price.model}`}
          name="off"
          value={price.model}
          hint={describeRates(price)}
        />
      ))}
      <Checkbox
        label="Enter an invoice price"
        checked={isAdding}
        onChange={(event) => setAdding(event.target.checked)}
        hint="Once a plan has any, the catalog's prices bill nothing in this workspace."
      />
      {isAdding && (
        <>
          <Input
            label="Current model"
            name="model"
            required
            pattern=".*\S.*"
            defaultValue={request?.invoicePriceFor ?? ""}
            hint="Exactly as the workspace's gateway names it."
          />
          <PriceFields name="The invoice's price" required />
        </>
      )}
    </>
  );
}
