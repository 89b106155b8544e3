import type { ReactNode } from "react";
import { Link } from "wouter";
import { act } from "../../api/client";
import { graphql } from "../../api/graphql";
import { paths } from "../../paths";
import { switchesElsewhere, useAgent } from "../../shell/AgentFrame";
import { ActionButton } from "../../ui/actions";
import { useTell } from "../../ui/Dialog";
import { count, dollars } from "../../ui/format";
import { usePatchedPasses } from "../fixes/patchedPasses";
import { candidateName, type Check } from "./check";
import { ContinueAsDecisive, howToSwitch, MakeItPass, SwitchLive } from "./offers";

const APPLY = graphql(`
  mutation ApplyCheckAsConfiguration($uid: ID!) {
    applyCheckAsConfiguration(uid: $uid) {
      ... on Configuration {
        number
        isLive
      }
    }
  }
`);

export function NextSteps({ check }: { check: Check }) {
  const agent = useAgent();
  const { uid, continuationUid, decisiveOffer: offer } = check;
  const isSoundPass = check.verdict === "PASS" && !check.provesNothing;
  const { isLive } = check.live.configuration;
  const patched = usePatchedPasses()(check);
  return (
    <>
      {continuationUid && (
        <Step says="It was continued as a decisive check.">
          <Link className="button primary" href={paths.check(continuationUid)}>
            Open the decisive check
          </Link>
        </Step>
      )}
      {offer && !continuationUid && (
        <Step
          says={`A decisive check can settle it. If the candidate is as good as live, that takes about ${count(offer.likelyReplays)} replays${offer.likelyCost === null ? ", at an unknown cost" : ` and ${dollars(offer.likelyCost)} of the agent's calls`}.`}
        >
          <ContinueAsDecisive check={uid} offer={offer} />
        </Step>
      )}
      {patched && (
        <Step says="The candidate has since passed, with a patched prompt.">
          <Link className="button primary" href={paths.check(patched.uid)}>
            Open that check
          </Link>
        </Step>
      )}
      {check.offersMakeItPass && isLive && !patched && (
        <Step says="Duet can look for a change to the prompt on which the candidate passes.">
          <MakeItPass check={uid} look={offer || continuationUid ? undefined : "primary"} />
        </Step>
      )}
      {check.offersSwitchLive && (
        <Step says={`${agent.name} can run on ${candidateName(check)} from now on.`}>
          <SwitchLive check={uid} model={candidateName(check)} limits={check.decisive?.notRuledOut} />
        </Step>
      )}
      {isSoundPass && isLive && check.trainingUid && (
        <Step says="A trained model reaches customers as the rollout's candidate.">
          <Link className="button primary" href={paths.training(check.trainingUid)}>
            Open its training
          </Link>
        </Step>
      )}
      {isSoundPass && isLive && !check.trainingUid && switchesElsewhere(agent) && (
        <Step says={howToSwitch(agent)}>
          <Link className="button" href={paths.rollout(agent.uid)}>
            Open Rollout
          </Link>
        </Step>
      )}
      {check.provesNothing && (
        <Step says="The agent needs tests that live passes.">
          <Link className="button primary" href={paths.tests(agent.uid)}>
            Open Tests
          </Link>
        </Step>
      )}
    </>
  );
}

function Step({ says, children }: { says: string; children: ReactNode }) {
  return (
    <div className="check-step">
      <p>{says}</p>
      {children}
    </div>
  );
}

export function ApplyAsConfiguration({ check }: { check: Check }) {
  const tell = useTell();
  async function apply() {
    const { number, isLive } = await act(APPLY, { uid: check.uid });
    tell(
      `It is configuration ${number}`,
      <p>
        {isLive
          ? "That is the live configuration already."
          : "It is not live. You can stress test it or compare with it, under Configurations."}
      </p>,
    );
  }
  return <ActionButton label="Apply as configuration" onClick={apply} />;
}
