import { useLocation } from "wouter";
import { act } from "../../api/client";
import { graphql } from "../../api/graphql";
import { JobPreview, PREVIEW } from "../../jobs/Takes";
import { paths } from "../../paths";
import { useAgent, type Agent } from "../../shell/AgentFrame";
import { FormDialog } from "../../ui/actions";
import type { Look } from "../../ui/Form";
import { plural } from "../../ui/format";
import { DecisiveTerms, describePreview, termsOf, type Terms } from "./Terms";

const CONTINUATION = graphql(
  `
    query ContinuationPreview($uid: ID!, $marginPoints: Float, $budget: Int) {
      continuationPreview(uid: $uid, marginPoints: $marginPoints, budget: $budget) {
        ...PreviewParts
      }
    }
  `,
  [PREVIEW],
);
const CONTINUE = graphql(`
  mutation ContinueCheck($uid: ID!, $marginPoints: Float, $budget: Int) {
    continueCheck(uid: $uid, marginPoints: $marginPoints, budget: $budget) {
      ... on Check {
        uid
      }
    }
  }
`);
const MENDING = graphql(
  `
    query MakeItPassPreview($check: ID!) {
      makeItPassPreview(check: $check) {
        ...PreviewParts
      }
    }
  `,
  [PREVIEW],
);
const MEND = graphql(`
  mutation StartMakeItPass($check: ID!) {
    startMakeItPass(check: $check) {
      ... on FixProof {
        uid
      }
    }
  }
`);
const SWITCH = graphql(`
  mutation SwitchLive($check: ID!) {
    switchLive(check: $check) {
      ... on Switch {
        uid
      }
    }
  }
`);
const REBUILDING = graphql(
  `
    query StuckTestsPreview($agent: String!) {
      rebuildPreview(agent: $agent) {
        ...PreviewParts
      }
    }
  `,
  [PREVIEW],
);
const REBUILD = graphql(`
  mutation RebuildStuckTests($agent: String!) {
    startRebuild(agent: $agent) {
      ... on TestBuild {
        uid
      }
    }
  }
`);

export function ContinueAsDecisive({ check: uid, offer }: { check: string; offer: Terms }) {
  const [, navigate] = useLocation();
  return (
    <FormDialog
      label="Continue as decisive"
      submit="Start the check"
      look="primary"
      onSubmit={async (values) =>
        navigate(paths.check((await act(CONTINUE, { uid, ...termsOf(values) })).uid))
      }
    >
      <p>It starts afresh on new replays, and stops as soon as the evidence settles it.</p>
      <DecisiveTerms margin={offer.marginPoints}>
        {(terms) => (
          <JobPreview query={CONTINUATION} variables={{ uid, ...terms }}>
            {describePreview}
          </JobPreview>
        )}
      </DecisiveTerms>
    </FormDialog>
  );
}

export function MakeItPass({ check, look }: { check: string; look?: Look }) {
  const [, navigate] = useLocation();
  return (
    <FormDialog
      label="Make it pass"
      submit="Start"
      look={look}
      onSubmit={async () => navigate(paths.fixProof((await act(MEND, { check })).uid))}
    >
      <p>
        Duet tries up to three patches to the prompt, aimed at the tests that the candidate fell on. A proven
        patch then faces a fresh check against live. Nothing goes live.
      </p>
      <JobPreview query={MENDING} variables={{ check }} />
    </FormDialog>
  );
}

/** For an agent that `switchesElsewhere`. */
export function howToSwitch(agent: Agent): string {
  return agent.rollout?.incumbent
    ? "The gateway chooses this agent's model, so switch with a rollout."
    : "Make the change in your own code, or roll it out through the gateway.";
}

/** `limits` is what a decisive pass does not rule out. */
export function SwitchLive({ check, model, limits }: { check: string; model: string; limits?: string }) {
  const [, navigate] = useLocation();
  const agent = useAgent();
  return (
    <FormDialog
      label="Switch live"
      title={`Switch to ${model}?`}
      look="primary"
      onSubmit={async () => navigate(paths.switch((await act(SWITCH, { check })).uid))}
    >
      <p>
        {agent.name} runs on {model} from now on. The guard then watches its outcomes, and you can revert.
      </p>
      {limits && <p>It passed a decisive check. {limits}</p>}
      <p className="muted">If you keep an agent file, update it too. Applying the old one would undo this.</p>
    </FormDialog>
  );
}

export function RebuildTests() {
  const [, navigate] = useLocation();
  const agent = useAgent().uid;
  return (
    <FormDialog
      label="Rebuild tests"
      submit="Rebuild"
      onSubmit={async () => navigate(paths.testBuild((await act(REBUILD, { agent })).uid))}
    >
      <JobPreview query={REBUILDING} variables={{ agent }}>
        {({ testCount }) => <p>It drafts {plural(testCount, "test")} again, and tries each on live.</p>}
      </JobPreview>
    </FormDialog>
  );
}
