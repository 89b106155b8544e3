import type { ReactNode } from "react";
import { Link } from "wouter";
import { Verdict } from "../../jobs/Verdict";
import { paths } from "../../paths";
import { switchesElsewhere, useAgent } from "../../shell/AgentFrame";
import { dollars } from "../../ui/format";
import { Prose } from "../../ui/Notice";
import { howToSwitch, SwitchLive } from "../checks/offers";
import { StartCheck } from "../checks/StartCheck";
import { usePatchedPasses } from "../fixes/patchedPasses";
import { useLiveSwitch } from "../switches/liveSwitch";
import { modelsTab } from "./ModelsPage";
import { hasTraffic, type Candidate, type Spend } from "./spend";

export function NextStep({ spend }: { spend: Spend }) {
  const agent = useAgent();
  const { rollout } = agent;
  const patchedPassOf = usePatchedPasses();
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
  if (rollout?.candidate && rollout.stage === "FULL") {
    return (
      <Lead
        title={`${rollout.candidate.model} serves all the traffic`}
        says="This page uses list prices. Savings uses what you pay, under your plan for a model of the operator's."
      >
        <Link className="button" href={modelsTab(agent.uid, "Savings")}>
          See the savings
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
        <Link className={canCheck ? "button" : "button primary"} href={paths.traffic(agent.uid)}>
          Connect traffic
        </Link>
      </Lead>
    );
  }
  const cheapestPass = spend.candidates.find(
    ({ check }) => check?.verdict === "PASS" || patchedPassOf(check),
  );
  const patched = patchedPassOf(cheapestPass?.check);
  if (cheapestPass && patched) {
    return (
      <Lead
        title={`Move to ${cheapestPass.model.name}, with its patch`}
        says="It passed a check once its prompt was patched, and is the cheapest model to pass. Without the patch it did not."
      >
        <Link className="button primary" href={paths.check(patched.uid)}>
          Open the check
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
  // An agent that switched in its own code or by a rollout still has its old configuration here. A warning puts a switch in doubt.
  if (name === live?.toModel && !live.warnings.length) {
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
  const isElsewhere = switchesElsewhere(agent);
  const isStale = !isElsewhere && !check.offersSwitchLive;
  return (
    <Lead
      title={`Switch to ${name}`}
      says={
        <>
          <Verdict check={check} /> It is the cheapest model that passed a check. {limits} {projection}{" "}
          {isElsewhere && howToSwitch(agent)}
          {isStale && "That check is out of date, so run it again."}
        </>
      }
    >
      <Link className="button" href={paths.check(check.uid)}>
        Open the check
      </Link>
      {check.offersSwitchLive && <SwitchLive check={check.uid} model={name} limits={limits} />}
      {isStale && <StartCheck model={name} look="primary" />}
      {isElsewhere && (
        <Link className="button primary" href={paths.rollout(agent.uid)}>
          Open Rollout
        </Link>
      )}
    </Lead>
  );
}

export function Lead({ title, says, children }: { title: string; says: ReactNode; children: ReactNode }) {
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
