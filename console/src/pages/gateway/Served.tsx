import { act } from "../../api/client";
import { graphql } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { useAgent } from "../../shell/AgentFrame";
import { useModels } from "../../shell/models";
import { FormDialog } from "../../ui/actions";
import { Select } from "../../ui/fields";
import { Facts } from "../../ui/Figures";
import { useHold } from "../../ui/Form";
import { count, day } from "../../ui/format";
import { Loaded } from "../../ui/Loaded";
import { Notice, PlanRequestLink, Prose } from "../../ui/Notice";
import { Section } from "../../ui/Page";
import { rates } from "./upstreams";

const TERMS = graphql(`
  query BillingTerms($agent: String!) {
    billingTerms(agent: $agent) {
      percentage
      whyNoPrice
      price {
        origin
        dated
        tiers {
          aboveInputTokens
          input
          cachedInput
          output
        }
      }
    }
  }
`);
const CHOOSE = graphql(`
  mutation SetServedCandidate($agent: String!, $model: String!) {
    setServedCandidate(agent: $agent, model: $model) {
      __typename
    }
  }
`);

const ORIGINS = { CATALOG: "The catalog's list price", INVOICE: "Your invoice, as the operator entered it" };

export function Served() {
  const agent = useAgent().uid;
  const read = useRead(TERMS, { agent });
  const terms = read.data?.billingTerms;
  return (
    <Section
      title="Models that the operator serves"
      about="One can be the candidate, with no URL or key of yours. Your own candidates are never billed by Duet."
      actions={
        terms?.percentage != null &&
        terms.price && (
          <FormDialog
            label="Choose a served model"
            submit="Make it the candidate"
            needs="ADMIN"
            onSubmit={(values) => act(CHOOSE, { agent, model: values.text("model") })}
          >
            <p>
              Each answer that it serves a customer is billed at {Number(terms.percentage)}% of the billing
              price. A new candidate returns the rollout to passthrough.
            </p>
            <ServedModel />
          </FormDialog>
        )
      }
    >
      <Loaded read={read}>
        {({ billingTerms: { percentage, price, whyNoPrice } }) => (
          <div className="card stack">
            {percentage === null && (
              <p>
                Your plan has no inference billing, so none of them can serve this agent. <PlanRequestLink />
              </p>
            )}
            {(percentage !== null || price) && (
              <Facts
                of={{
                  "You pay":
                    percentage !== null &&
                    `${Number(percentage)}% of the current model's billing price, for the same tokens`,
                  "Billing price": price?.tiers.map((tier) => (
                    <p key={tier.aboveInputTokens}>
                      {rates(tier)} per million tokens
                      {tier.aboveInputTokens > 0 &&
                        `, for a call above ${count(tier.aboveInputTokens)} input tokens`}
                    </p>
                  )),
                  "Price from": price && `${ORIGINS[price.origin]}, dated ${day(price.dated)}`,
                }}
              />
            )}
            {percentage !== null && whyNoPrice && (
              <Notice tone="warn">
                <p>
                  <Prose text={whyNoPrice} /> <PlanRequestLink />
                </p>
              </Notice>
            )}
          </div>
        )}
      </Loaded>
    </Section>
  );
}

function ServedModel() {
  const models = useModels();
  const names = models.data?.filter((model) => model.operatorServed).map((model) => model.name) ?? [];
  useHold(!names.length);
  return (
    <Loaded read={models}>
      {() =>
        names.length ? (
          <Select label="Model" name="model" choices={names} />
        ) : (
          <Notice>No served model was found. Ask the operator to serve one.</Notice>
        )
      }
    </Loaded>
  );
}
