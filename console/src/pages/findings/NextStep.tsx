import { Link } from "wouter";
import { act } from "../../api/client";
import { graphql } from "../../api/graphql";
import { JobPreview, PREVIEW } from "../../jobs/Takes";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { FormDialog } from "../../ui/actions";
import { Notice } from "../../ui/Notice";
import { useOpen } from "../replays/starting";

const BUILD_TAKES = graphql(
  `
    query FindingBuildPreview($finding: ID!, $reproduce: Boolean!) {
      findingBuildPreview(finding: $finding, reproduce: $reproduce) {
        ...PreviewParts
      }
    }
  `,
  [PREVIEW],
);
const BUILD = graphql(`
  mutation StartFindingBuild($finding: ID!, $reproduce: Boolean!) {
    startFindingBuild(finding: $finding, reproduce: $reproduce) {
      ... on TestBuild {
        uid
      }
    }
  }
`);
const FIX_TAKES = graphql(
  `
    query FixProofPreview($finding: ID!) {
      fixProofPreview(finding: $finding) {
        ...PreviewParts
      }
    }
  `,
  [PREVIEW],
);
const FIX = graphql(`
  mutation StartFixProof($finding: ID!) {
    startFixProof(finding: $finding) {
      ... on FixProof {
        uid
      }
    }
  }
`);

export function NextStep({ finding, hasTest }: { finding: string; hasTest: boolean }) {
  const agent = useAgent();
  if (!agent.liveConfiguration) {
    return (
      <Notice>
        <p>
          To reproduce or fix it, first{" "}
          <Link href={paths.configurations(agent.uid)}>adopt a configuration</Link> from the agent's traffic.
        </p>
      </Notice>
    );
  }
  const isEndpoint = agent.kind === "ENDPOINT";
  return (
    <div className="card heading">
      <div>
        <h2>{hasTest ? "Next, fix it" : "Next, make a test of it"}</h2>
        <p className="muted">
          {hasTest ? "It has a test, so" : "With a test,"} checks and the deploy gate look for it.
        </p>
      </div>
      <div className="row">
        <BuildTest finding={finding} hasTest={hasTest} reproduce={false} />
        <BuildTest finding={finding} hasTest={hasTest} reproduce />
        {(hasTest || isEndpoint) && (
          <ProposeFix finding={finding} hasTest={hasTest} isEndpoint={isEndpoint} />
        )}
      </div>
    </div>
  );
}

function BuildTest({ hasTest, ...variables }: { finding: string; reproduce: boolean; hasTest: boolean }) {
  const open = useOpen(paths.testBuild);
  const { reproduce } = variables;
  return (
    <FormDialog
      label={reproduce ? "Reproduce" : "Build its test"}
      submit="Start"
      look={reproduce && !hasTest ? "primary" : undefined}
      onSubmit={() => act(BUILD, variables).then(open)}
    >
      <p>
        {reproduce
          ? "One of its conversations is replayed 5 times on live. If the fault recurs, that becomes a test."
          : "One of its conversations becomes a test, whether or not live still gets it wrong."}
        {hasTest && " It takes the place of the finding's present test."}
      </p>
      <JobPreview query={BUILD_TAKES} variables={variables} />
    </FormDialog>
  );
}

function ProposeFix({
  finding,
  hasTest,
  isEndpoint,
}: {
  finding: string;
  hasTest: boolean;
  isEndpoint: boolean;
}) {
  const open = useOpen(paths.fixProof);
  return (
    <FormDialog
      label="Propose a fix"
      submit="Start"
      look={hasTest ? "primary" : undefined}
      onSubmit={() => act(FIX, { finding }).then(open)}
    >
      <p>
        {isEndpoint
          ? "Duet cannot see an endpoint agent's prompt. It proposes lines for you to add, and replays nothing."
          : "Duet writes up to three patches to the prompt, and replays the tests with and without each. Nothing goes live."}
      </p>
      <JobPreview query={FIX_TAKES} variables={{ finding }} />
    </FormDialog>
  );
}
