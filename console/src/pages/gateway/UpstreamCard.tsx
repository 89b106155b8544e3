import { act } from "../../api/client";
import { graphql } from "../../api/graphql";
import { useAgent } from "../../shell/AgentFrame";
import { FormDialog } from "../../ui/actions";
import { useTell } from "../../ui/Dialog";
import { Facts } from "../../ui/Figures";
import { count, day, duration } from "../../ui/format";
import { Notice } from "../../ui/Notice";
import { Badge } from "../../ui/Status";
import {
  readPrice,
  readSettings,
  readTimeouts,
  readUpstream,
  Timeouts,
  UpstreamFields,
} from "./UpstreamFields";
import { ARMS, rates, type Arm, type Upstream } from "./upstreams";

const SET = graphql(`
  mutation SetUpstream($agent: String!, $arm: Arm!, $upstream: UpstreamInput!) {
    setUpstream(agent: $agent, arm: $arm, upstream: $upstream) {
      __typename
    }
  }
`);
const UPDATE = graphql(`
  mutation UpdateUpstream($agent: String!, $arm: Arm!, $price: PriceInput, $settings: UpstreamSettingsInput) {
    updateUpstream(agent: $agent, arm: $arm, price: $price, settings: $settings) {
      __typename
    }
  }
`);
const CHECK = graphql(`
  mutation CheckUpstream($agent: String!, $arm: Arm!) {
    checkUpstream(agent: $agent, arm: $arm) {
      ... on UpstreamCheck {
        seconds
        reportsUsage
      }
    }
  }
`);
const REMOVE = graphql(`
  mutation RemoveCandidate($agent: String!) {
    removeCandidate(agent: $agent) {
      __typename
    }
  }
`);

export function UpstreamCard({ upstream }: { upstream: Upstream }) {
  const agent = useAgent().uid;
  const { arm, model, operatorServed: isServed } = upstream;
  return (
    <div className="card stack">
      <div className="row">
        <h3>{model}</h3>
        {isServed && <Badge tone="plain">Served by the operator</Badge>}
      </div>
      <Facts
        of={{
          "Base URL": !isServed && <span className="said">{upstream.baseUrl}</span>,
          "API key": !isServed && (upstream.hasKey ? "Stored" : "None"),
          "Per million tokens": rates(upstream.price),
          "Price from": `${isServed ? "Your plan's share of the billing price" : "Your workspace"}, as of ${day(upstream.setAt)}`,
          Timeouts: `${count(upstream.timeoutSeconds)} s to answer, ${count(upstream.idleSeconds)} s idle`,
        }}
      />
      <div className="row">
        <CheckUpstream upstream={upstream} />
        <FormDialog
          label="Edit"
          title={`Edit ${model}`}
          submit="Save"
          needs="ADMIN"
          onSubmit={(values) =>
            act(
              UPDATE,
              isServed
                ? { agent, arm, settings: readTimeouts(values) }
                : { agent, arm, price: readPrice(values), settings: readSettings(values) },
            )
          }
        >
          {isServed ? (
            <Timeouts editing={upstream} />
          ) : (
            <>
              <p>The rollout stays in its stage. With a new price, its gates start counting afresh.</p>
              <UpstreamFields editing={upstream} />
            </>
          )}
        </FormDialog>
        <SetUpstream arm={arm} replaces={model} />
        {arm === "CANDIDATE" && (
          <FormDialog
            label="Remove"
            title={`Remove ${model}?`}
            needs="ADMIN"
            isDangerous
            onSubmit={() => act(REMOVE, { agent })}
          >
            <p>The rollout returns to passthrough, and any key stored for the candidate is deleted.</p>
          </FormDialog>
        )}
      </div>
    </div>
  );
}

export function SetUpstream({ arm, replaces }: { arm: Arm; replaces?: string }) {
  const agent = useAgent().uid;
  return (
    <FormDialog
      label={replaces ? "Replace" : "Set a candidate"}
      title={`${replaces ? "Replace" : "Set"} the ${ARMS[arm].toLowerCase()}`}
      submit="Save"
      look={replaces ? undefined : "primary"}
      needs="ADMIN"
      onSubmit={(values) => act(SET, { agent, arm, upstream: readUpstream(values) })}
    >
      {replaces && (
        <Notice tone="warn">
          Another URL or model in place of {replaces} returns the rollout to passthrough.
          {arm === "INCUMBENT" && " The new model then answers every request at once, with no check or gate."}
        </Notice>
      )}
      <UpstreamFields />
    </FormDialog>
  );
}

function CheckUpstream({ upstream: { arm, model } }: { upstream: Upstream }) {
  const agent = useAgent().uid;
  const tell = useTell();
  async function check() {
    const { seconds, reportsUsage } = await act(CHECK, { agent, arm });
    tell(
      `${model} answered`,
      <Notice tone={reportsUsage ? "good" : "warn"}>
        It took {duration(seconds * 1000)}, and{" "}
        {reportsUsage
          ? "reported its usage."
          : "reported no usage. Its costs will be unknown, so the cost gate cannot pass."}
      </Notice>,
    );
  }
  return (
    <FormDialog label="Try it" title={`Try ${model}`} submit="Send a request" needs="ADMIN" onSubmit={check}>
      <p>Duet sends it one short request, which its provider may bill. It uses none of your allowances.</p>
    </FormDialog>
  );
}
