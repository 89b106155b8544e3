import { Link } from "wouter";
import { graphql, type ResultOf } from "../../api/graphql";
import { usePages } from "../../api/reading";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { plural } from "../../ui/format";
import { Empty, Paged } from "../../ui/Loaded";
import { Page, Section } from "../../ui/Page";
import { Badge } from "../../ui/Status";
import { Table } from "../../ui/Table";
import { Time } from "../../ui/Time";
import { PAST_RUN, PastRuns, POLLED } from "../replays/PastRuns";
import { PURPOSES } from "./Build";
import { Coverage } from "./Coverage";
import { originOf, TEST } from "./definition";
import { EditTest } from "./EditTest";
import { BuildCoverage, Rebuild } from "./StartBuild";

const TESTS = graphql(
  `
    query Tests($agent: String!, $after: String) {
      agent(agent: $agent) {
        tests(after: $after) {
          nodes {
            ...TestParts
          }
          pageInfo {
            hasNextPage
            endCursor
          }
          totalCount
        }
      }
    }
  `,
  [TEST],
);
const BUILDS = graphql(
  `
    query TestBuilds($agent: String!, $after: String) {
      agent(agent: $agent) {
        testBuilds(first: 5, after: $after) {
          nodes {
            ...PastRunParts
            purpose
            built
            finding {
              title
            }
          }
          pageInfo {
            hasNextPage
            endCursor
          }
          totalCount
        }
      }
    }
  `,
  [PAST_RUN],
);

export function Tests() {
  const agent = useAgent();
  const tests = usePages(TESTS, { agent: agent.uid }, (result) => result.agent.tests);
  const builds = usePages(BUILDS, { agent: agent.uid }, (result) => result.agent.testBuilds, POLLED);
  const hasTests = !!tests.data?.length;
  return (
    <Page
      title="Tests"
      about="What every check, comparison and deploy gate holds the agent to."
      actions={
        agent.liveConfiguration && (
          <>
            {hasTests && <Rebuild />}
            <EditTest />
            <BuildCoverage />
          </>
        )
      }
    >
      {hasTests && <Coverage />}
      <div className="stack">
        <Paged pages={tests} empty={<NoTests />}>
          {(rows) => <TestsTable tests={rows} />}
        </Paged>
      </div>
      {agent.liveConfiguration && (
        <Section title="Builds">
          <PastRuns
            label="Builds"
            pages={builds}
            empty="No test has been built yet."
            path={paths.testBuild}
            what={{
              head: "Build",
              cell: ({ purpose, finding }) => PURPOSES[purpose] + (finding ? `: ${finding.title}` : ""),
            }}
            result={({ built }) => `${plural(built, "test")} kept`}
          />
        </Section>
      )}
    </Page>
  );
}

function NoTests() {
  const agent = useAgent();
  return (
    <Empty title="No tests yet">
      {agent.liveConfiguration ? (
        <p>
          Build coverage tests from the agent's traffic, reproduce one of its{" "}
          <Link href={paths.findings(agent.uid)}>findings</Link>, or add a test by hand.
        </p>
      ) : (
        <p>
          A test needs something to run on. First{" "}
          <Link href={paths.configurations(agent.uid)}>adopt a configuration</Link> from the agent's traffic.
        </p>
      )}
    </Empty>
  );
}

export function TestsTable({ tests }: { tests: ResultOf<typeof TEST>[] }) {
  const agent = useAgent();
  return (
    <Table
      label="Tests"
      rows={tests}
      rowKey={({ uid }) => uid}
      columns={[
        {
          head: "Test",
          cell: ({ uid, name, setAside }) => (
            <>
              <Link href={paths.test(agent.uid, uid)}>{name}</Link>{" "}
              {setAside && <Badge tone="warn">Set aside</Badge>}
            </>
          ),
        },
        { head: "From", cell: originOf },
        { head: "Added", cell: ({ createdAt }) => <Time at={createdAt} /> },
      ]}
    />
  );
}
