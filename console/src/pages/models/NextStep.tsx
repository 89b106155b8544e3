import type { ReactNode } from "react";
import { Link } from "wouter";
import { graphql } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { Verdict } from "../../jobs/Verdict";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { dollars } from "../../ui/format";
import { Prose } from "../../ui/Notice";
import { SwitchLive } from "../checks/offers";
import { StartCheck } from "../checks/StartCheck";
import { useLiveSwitch } from "../switches/liveSwitch";
import { modelsTab } from "./ModelsPage";
import { hasTraffic, type Candidate, type Spend } from "./spend";

const ROLLOUT = graphql(`
  query NextStepRollout($agent: String!) {
    agent(agent: $agent) {
      rollout {
        stage
        candidate {
          model
        }
      }
    }
  }
`);

export function NextStep({ spend }: { spend: Spend }) {
  const agent = useAgent();
  const rollout = useRead(ROLLOUT, { agent: agent.uid }).data?.agent.rollout;
  const { live } = useLiveSwitch();
  const isEndpoint = agent.kind === "ENDPOINT";
  if (rollout?.candidate && (rollout.stage === "SHADOW" || rollout.stage === "SPLIT")) {
    return (
      <Lead
        title={`Finish rolling out ${rollout.candidate.model}`}
        says={`It is in ${rollout.stage.toLowerCase()}, where live gates say whether it may go further.`}
      >
        <Link className="button primary" href={paths.rollout(agent.uid)}>
          Open Rollout
        </Link>
      </Lead>
    );
  }
  if (!hasTraffic(spend)) {
    const canCheck = !isEndpoint && agent.liveConfiguration;
    return (
      <Lead
        title={canCheck ? "Check a model from the catalog" : "Send this agent's traffic"}
        says="It has had no traffic in the last 30 days. With some, this page shows what it spends and which models would cost less."
      >
        <Link className={canCheck ? "button" : "button primary"} href={paths.agentSettings(agent.uid)}>
          Connect traffic
        </Link>
      </Lead>
    );
  }
  if (!spend.nextStep) {
    return (
      <Lead title="No cheaper model to move to yet" says={<Prose text={spend.whyNoNextStep ?? ""} />}>
        <Link className="button" href={modelsTab(agent.uid, "Catalog")}>
          Open the catalog
        </Link>
      </Lead>
    );
  }
  const { action, candidate } = spend.nextStep;
  const { name } = candidate.model;
  // An agent that switched in its own code still has its old configuration here. A warning puts a switch in doubt.
  if (agent.kind !== "HOSTED" && name === live?.toModel && !live.warnings.length) {
    return (
      <Lead title={`${name} is live already`} says="The last 30 days' spend still includes dearer models.">
        <Link className="button" href={modelsTab(agent.uid, "Savings")}>
          See the savings
        </Link>
      </Lead>
    );
  }
  const projection = `At list prices, it is projected to save ${dollars(candidate.saving)} of the last 30 days' ${dollars(spend.followedCost)}.`;
  if (action === "SWITCH" && candidate.check) {
    return <Switch name={name} check={candidate.check} projection={projection} />;
  }
  return (
    <Lead
      title={`${isEndpoint ? "Compare with" : "Check"} ${name}`}
      says={`It is the cheapest model that has no verdict. ${projection}`}
    >
      {isEndpoint || !agent.liveConfiguration ? (
        <Link className="button primary" href={paths.configurations(agent.uid)}>
          Open Configurations
        </Link>
      ) : (
        <StartCheck model={name} look="primary" />
      )}
    </Lead>
  );
}

function Switch(props: { name: string; check: NonNullable<Candidate["check"]>; projection: string }) {
  const { name, check, projection } = props;
  const agent = useAgent();
  const limits = check.decisive?.notRuledOut;
  return (
    <Lead
      title={`Switch to ${name}`}
      says={
        <>
          <Verdict check={check} /> It is the cheapest model that passed a check. {limits} {projection}{" "}
          {agent.kind === "EXTERNAL" &&
            "Make the change in your own code, or roll it out through the gateway."}
          {agent.kind === "HOSTED" &&
            !check.offersSwitchLive &&
            "That check is out of date, so run it again."}
        </>
      }
    >
      <Link className="button" href={paths.check(check.uid)}>
        Open the check
      </Link>
      {check.offersSwitchLive && <SwitchLive check={check.uid} model={name} limits={limits} />}
      {agent.kind === "HOSTED" && !check.offersSwitchLive && <StartCheck model={name} look="primary" />}
      {agent.kind === "EXTERNAL" && (
        <Link className="button primary" href={paths.rollout(agent.uid)}>
          Open Rollout
        </Link>
      )}
    </Lead>
  );
}

function Lead({ title, says, children }: { title: string; says: ReactNode; children: ReactNode }) {
  return (
    <section className="models-lead" aria-label="Next step">
      <div className="stack tight">
        <p className="models-eyebrow">Next step</p>
        <h2>{title}</h2>
        <p>{says}</p>
      </div>
      <div className="row">{children}</div>
    </section>
  );
}
