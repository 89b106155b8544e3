import { Link } from "wouter";
import { act } from "../../api/client";
import { useFollow } from "../../api/following";
import { graphql, type ResultOf } from "../../api/graphql";
import { usePages, useRead } from "../../api/reading";
import { RUN, RunState } from "../../jobs/Run";
import { paths } from "../../paths";
import { AgentFrame } from "../../shell/AgentFrame";
import { useUid } from "../../shell/routing";
import { count, plural } from "../../ui/format";
import { Loaded, Paged } from "../../ui/Loaded";
import { Notice, Prose } from "../../ui/Notice";
import { Page, Section } from "../../ui/Page";
import { Badge } from "../../ui/Status";
import { Table } from "../../ui/Table";
import { Folded } from "../replays/Folded";
import { RUN_REPLAYS, RunReplays } from "../replays/RunReplays";
import { Score, TALLY } from "../replays/Score";

const BUILD = graphql(
  `
    query TestBuild($uid: ID!) {
      testBuild(uid: $uid) {
        ...RunParts
        purpose
        built
        notes
        finding {
          uid
          title
        }
        trials(first: 1) {
          nodes {
            recurred
            reproduction {
              failed
              reached
            }
          }
          totalCount
        }
      }
    }
  `,
  [RUN],
);
const TRIALS = graphql(
  `
    query Trials($uid: ID!, $after: String) {
      testBuild(uid: $uid) {
        trials(after: $after) {
          nodes {
            test {
              uid
              name
              basis
            }
            kept
            reason
            build {
              ...ScoreParts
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
  [TALLY],
);
const REPLAYS = graphql(
  `
    query BuildReplays($uid: ID!, $after: String) {
      testBuild(uid: $uid) {
        replays(after: $after) {
          ...RunReplaysParts
        }
      }
    }
  `,
  [RUN_REPLAYS],
);
const PROGRESS = graphql(`
  subscription TestBuildProgress($uid: ID!) {
    testBuildProgress(uid: $uid) {
      status
    }
  }
`);
const CANCEL = graphql(`
  mutation CancelTestBuild($uid: ID!) {
    cancelTestBuild(uid: $uid) {
      __typename
    }
  }
`);

export const PURPOSES = {
  COVERAGE: "Coverage tests",
  REPRODUCTION: "Reproduction",
  FINDING: "Test of a finding",
  REBUILD: "Rebuild",
};

interface Props {
  build: ResultOf<typeof BUILD>["testBuild"];
}

export function Build() {
  const uid = useUid();
  useFollow(PROGRESS, { uid });
  return (
    <Loaded read={useRead(BUILD, { uid })}>
      {({ testBuild: build }) => (
        <AgentFrame uid={build.agent.uid} tab="tests">
          <Page
            title={PURPOSES[build.purpose]}
            about={
              build.finding ? (
                <>
                  Of{" "}
                  <Link href={paths.finding(build.agent.uid, build.finding.uid)}>{build.finding.title}</Link>
                </>
              ) : (
                "Drafts are replayed on live. Those that hold up become tests."
              )
            }
          >
            <div className="stack">
              {build.status === "FINISHED" && <Result build={build} />}
              {build.notes.map((note) => (
                <p key={note}>
                  <Prose text={note} />
                </p>
              ))}
              <RunState run={build} onCancel={() => act(CANCEL, { uid })} />
            </div>
            <Section title="Drafts">
              <Trials build={build} />
              <Folded summary="Every replay">
                <Replays uid={uid} />
              </Folded>
            </Section>
          </Page>
        </AgentFrame>
      )}
    </Loaded>
  );
}

function headline({ purpose, built, trials }: Props["build"]): string {
  const [trial] = trials.nodes;
  if (purpose !== "REPRODUCTION") return `${count(built)} of ${plural(trials.totalCount, "test")} kept`;
  if (!trial?.reproduction || trial.recurred === null) return "It could not be replayed";
  const replays = plural(trial.reproduction.reached, "replay");
  if (!trial.recurred) return `It did not recur in ${replays}, so no test was built`;
  return `It recurred in ${trial.reproduction.failed} of ${replays}, ${built ? "and is now a test" : "but its test did not hold up"}`;
}

function Result({ build }: Props) {
  const { agent, finding, built } = build;
  return (
    <Notice tone={built ? "good" : "warn"}>
      <h2>{headline(build)}</h2>
      {finding ? (
        <Link href={paths.finding(agent.uid, finding.uid)}>
          {built ? "Go to the finding to propose a fix" : "Go to the finding to try another conversation"}
        </Link>
      ) : built ? (
        <Link href={paths.models(agent.uid)}>Check a model on them</Link>
      ) : (
        <p>The drafts below say why.</p>
      )}
    </Notice>
  );
}

function Trials({ build }: Props) {
  return (
    <Paged
      pages={usePages(TRIALS, { uid: build.uid }, (result) => result.testBuild.trials)}
      empty={<p className="muted">It has no drafts.</p>}
    >
      {(trials) => (
        <Table
          label="Drafts"
          rows={trials}
          rowKey={({ test }) => test.uid}
          columns={[
            {
              head: "Test",
              cell: ({ test }) => (
                <>
                  <Link href={paths.test(build.agent.uid, test.uid)}>{test.name}</Link>{" "}
                  {test.basis === "IMITATION" && <Badge>Imitates live</Badge>}
                </>
              ),
            },
            { head: "On live", cell: (trial) => <Score tally={trial.build} /> },
            !!build.endedAt && {
              head: "Result",
              cell: ({ kept }) => (kept ? <Badge tone="good">Kept</Badge> : <Badge>Not kept</Badge>),
            },
            trials.some(({ reason }) => reason) && { head: "What live did", cell: ({ reason }) => reason },
          ]}
        />
      )}
    </Paged>
  );
}

function Replays({ uid }: { uid: string }) {
  return <RunReplays pages={usePages(REPLAYS, { uid }, (result) => result.testBuild.replays)} />;
}
