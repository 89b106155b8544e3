import { useState } from "react";
import { Link } from "wouter";
import { act } from "../../api/client";
import { graphql } from "../../api/graphql";
import { JobPreview, PREVIEW } from "../../jobs/Takes";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { FormDialog } from "../../ui/actions";
import { Checkbox, Input } from "../../ui/fields";
import { plural } from "../../ui/format";
import { useOpen, useWholeNumber } from "../replays/starting";

const COVERAGE_TAKES = graphql(
  `
    query CoverageBuildPreview($agent: String!, $count: Int!, $codeOnly: Boolean!) {
      coverageBuildPreview(agent: $agent, count: $count, codeOnly: $codeOnly) {
        ...PreviewParts
      }
    }
  `,
  [PREVIEW],
);
const BUILD = graphql(`
  mutation StartCoverageBuild($agent: String!, $count: Int!, $codeOnly: Boolean!) {
    startCoverageBuild(agent: $agent, count: $count, codeOnly: $codeOnly) {
      ... on TestBuild {
        uid
      }
    }
  }
`);
const REBUILD_TAKES = graphql(
  `
    query TestsRebuildPreview($agent: String!, $tests: [String!]) {
      rebuildPreview(agent: $agent, tests: $tests) {
        ...PreviewParts
      }
    }
  `,
  [PREVIEW],
);
const REBUILD = graphql(`
  mutation StartTestsRebuild($agent: String!, $tests: [String!]) {
    startRebuild(agent: $agent, tests: $tests) {
      ... on TestBuild {
        uid
      }
    }
  }
`);

export function BuildCoverage() {
  const agent = useAgent().uid;
  const open = useOpen(paths.testBuild);
  return (
    <FormDialog
      label="Build coverage tests"
      submit="Build"
      look="primary"
      onSubmit={(values) =>
        act(BUILD, { agent, count: Number(values.text("count")), codeOnly: values.checked("codeOnly") }).then(
          open,
        )
      }
    >
      <CoverageTerms agent={agent} />
    </FormDialog>
  );
}

function CoverageTerms({ agent }: { agent: string }) {
  const [count, input] = useWholeNumber(20);
  const [codeOnly, setCodeOnly] = useState(false);
  return (
    <>
      <p>
        Duet drafts tests from conversations that went well, and keeps those that live passes twice. They are
        fairer to a candidate once the <Link href={paths.agentSettings(agent)}>read-only tools</Link> are
        marked.
      </p>
      <Input label="Coverage tests to have in all" name="count" {...input} />
      <Checkbox
        label="Check tool calls only"
        hint="The verifier is not asked about the replies."
        name="codeOnly"
        checked={codeOnly}
        onChange={({ target }) => setCodeOnly(target.checked)}
      />
      <JobPreview query={COVERAGE_TAKES} variables={{ agent, count, codeOnly }}>
        {({ testCount }) => <p>It drafts up to {plural(testCount, "test")}.</p>}
      </JobPreview>
    </>
  );
}

/** One test, by its uid, or else all that need it. */
export function Rebuild({ test }: { test?: string }) {
  const variables = { agent: useAgent().uid, tests: test ? [test] : null };
  const open = useOpen(paths.testBuild);
  return (
    <FormDialog
      label={test ? "Rebuild" : "Rebuild tests"}
      submit="Rebuild"
      onSubmit={() => act(REBUILD, variables).then(open)}
    >
      <p>
        {test
          ? "The test is drafted"
          : "Tests that miss their point, or name a tool that the agent has lost, are drafted"}{" "}
        afresh for the live configuration. An old test stays unless its new draft holds up in two replays.
      </p>
      <JobPreview query={REBUILD_TAKES} variables={variables}>
        {({ testCount }) => !test && <p>It takes {plural(testCount, "test")}.</p>}
      </JobPreview>
    </FormDialog>
  );
}
