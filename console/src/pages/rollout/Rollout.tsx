import { Link } from "wouter";
import { graphql, type ResultOf } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { Empty, Loaded } from "../../ui/Loaded";
import { Notice, Prose } from "../../ui/Notice";
import { Time } from "../../ui/Time";
import { Gates } from "./Gates";
import { History } from "./History";
import { Moves } from "./Moves";
import { RolloutPage } from "./RolloutPage";
import { HardLimits, SETTINGS, Settings } from "./Settings";
import { NextStep, Stages, Warnings } from "./Stages";
import { Standing } from "./Standing";
import { useRolloutStatus } from "./status";

const ROLLOUT = graphql(
  `
    query Rollout($agent: String!) {
      agent(agent: $agent) {
        outcomes {
          name
          primary
        }
        rollout {
          incumbent {
            uid
          }
          candidate {
            operatorServed
          }
          history(first: 1) {
            nodes {
              kind
              createdAt
              reason
            }
          }
          settings {
            ...RolloutSettingsParts
          }
        }
      }
    }
  `,
  [SETTINGS],
);

/** The changes that nobody asked for, which must not be left for the history to tell. */
const AUTOMATIC = ["BROKE_A_LIMIT", "MAY_NOT_SERVE"];

type Agent = ResultOf<typeof ROLLOUT>["agent"];

export function Rollout() {
  const { uid } = useAgent();
  const read = useRead(ROLLOUT, { agent: uid });
  const agent = read.data?.agent;
  if (agent?.rollout?.incumbent) return <Connected rollout={agent.rollout} outcomes={agent.outcomes} />;
  return (
    <RolloutPage title="Rollout">
      <Loaded read={read}>
        {() => (
          <Empty title="This agent is not behind the gateway yet">
            <p>
              A rollout moves real traffic to a cheaper model a stage at a time, and holds it back when harm
              shows. For that, the agent's requests have to go through Duet.
            </p>
            <Link className="button primary" href={paths.gateway(uid)}>
              Set up the gateway
            </Link>
          </Empty>
        )}
      </Loaded>
    </RolloutPage>
  );
}

function Connected({
  rollout,
  outcomes,
}: {
  rollout: NonNullable<Agent["rollout"]>;
  outcomes: Agent["outcomes"];
}) {
  const { read, isLive } = useRolloutStatus(useAgent().uid);
  const shown = read.data?.rolloutStatus;
  const isServed = rollout.candidate?.operatorServed ?? false;
  const takenBack = rollout.history.nodes.find(({ kind }) => AUTOMATIC.includes(kind));
  return (
    <RolloutPage
      title="Rollout"
      about={
        shown &&
        (shown.candidateModel
          ? `${shown.candidateModel} in place of ${shown.currentModel}`
          : `${shown.currentModel} is the current model.`)
      }
      actions={shown && <Moves status={shown} isServed={isServed} />}
    >
      <Loaded read={read}>
        {({ rolloutStatus: status }) => (
          <>
            <div className="stack">
              <Stages status={status} />
              {status.stale && (
                <Notice tone="warn">
                  <p>
                    <span className="strong">These figures are stale.</span> {status.stale}
                  </p>
                </Notice>
              )}
              {takenBack && (
                <Notice tone="bad">
                  <p>
                    <span className="strong">
                      Duet rolled it back on <Time at={takenBack.createdAt} />.
                    </span>{" "}
                    <Prose text={takenBack.reason} />
                  </p>
                </Notice>
              )}
              <NextStep status={status} isServed={isServed} wasTakenBack={!!takenBack} />
              <Warnings warnings={status.warnings} />
            </div>
            {status.gates.length > 0 && <Gates status={status} isLive={isLive} />}
            <Standing status={status} />
            <div className="columns">
              <HardLimits status={status} />
              <Settings settings={rollout.settings} outcomes={outcomes} warnings={status.warnings} />
            </div>
          </>
        )}
      </Loaded>
      <History />
    </RolloutPage>
  );
}
