import { Link } from "wouter";
import { act } from "../../api/client";
import { graphql } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { useMay } from "../../shell/viewer";
import { Form } from "../../ui/Form";
import { Empty, Loaded } from "../../ui/Loaded";
import { Section } from "../../ui/Page";
import { RolloutPage } from "../rollout/RolloutPage";
import { Client } from "./Client";
import { Keys, useShowKey } from "./Keys";
import { LimitField, RateLimit } from "./RateLimit";
import { Served } from "./Served";
import { SetUpstream, UpstreamCard } from "./UpstreamCard";
import { readUpstream, UpstreamFields } from "./UpstreamFields";
import { ARMS, UPSTREAM } from "./upstreams";

const GATEWAY = graphql(
  `
    query Gateway($agent: String!) {
      gatewaySettings {
        baseUrl
        requestsPerMinute
      }
      agent(agent: $agent) {
        rollout {
          incumbent {
            ...UpstreamParts
          }
          candidate {
            ...UpstreamParts
          }
        }
      }
    }
  `,
  [UPSTREAM],
);
const CONNECT = graphql(`
  mutation ConnectGateway($agent: String!, $upstream: UpstreamInput!, $limit: Int) {
    connectGateway(agent: $agent, upstream: $upstream, requestsPerMinute: $limit) {
      ... on NewGatewayKey {
        secret
      }
    }
  }
`);

export function Gateway() {
  const { uid } = useAgent();
  return (
    <RolloutPage
      title="Gateway"
      about="It stands between the agent and its model, speaks OpenAI's Chat Completions, and logs every request."
    >
      <Loaded read={useRead(GATEWAY, { agent: uid })}>
        {({ agent: { rollout }, gatewaySettings: { baseUrl, requestsPerMinute } }) =>
          rollout?.incumbent ? (
            <>
              {requestsPerMinute === null && <RateLimit limit={null} />}
              <div className="columns">
                <Section title={ARMS.INCUMBENT}>
                  <UpstreamCard upstream={rollout.incumbent} />
                </Section>
                <Section title={ARMS.CANDIDATE}>
                  {rollout.candidate ? (
                    <UpstreamCard upstream={rollout.candidate} />
                  ) : (
                    <Empty title="There is no candidate yet">
                      <p>
                        An owner or an admin sets the cheaper model to try.{" "}
                        <Link href={paths.models(uid)}>Models</Link> shows which are worth it.
                      </p>
                      <SetUpstream arm="CANDIDATE" />
                    </Empty>
                  )}
                </Section>
              </div>
              <Client baseUrl={baseUrl} />
              <Keys />
              {requestsPerMinute !== null && <RateLimit limit={requestsPerMinute} />}
              <Served />
            </>
          ) : (
            <Connect needsLimit={requestsPerMinute === null} />
          )
        }
      </Loaded>
    </RolloutPage>
  );
}

function Connect({ needsLimit }: { needsLimit: boolean }) {
  const agent = useAgent().uid;
  const showKey = useShowKey();
  if (!useMay("ADMIN")) {
    return <Empty title="The gateway is not connected">Ask an owner or an admin to connect it.</Empty>;
  }
  return (
    <Section
      title="Connect the current model"
      about="Name the model that the agent runs today. You get a key, and a snippet for your client."
    >
      <Form
        submit="Connect"
        onSubmit={async (values) =>
          showKey(
            await act(CONNECT, { agent, upstream: readUpstream(values), limit: values.number("limit") }),
          )
        }
      >
        <UpstreamFields />
        {needsLimit && <LimitField limit={null} />}
      </Form>
    </Section>
  );
}
