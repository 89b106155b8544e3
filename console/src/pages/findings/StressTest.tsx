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
import { Loaded } from "../../ui/Loaded";
import { Notice } from "../../ui/Notice";
import { Page, Section } from "../../ui/Page";
import { Status } from "../../ui/Status";
import { Table } from "../../ui/Table";
import { RUN_REPLAYS, RunReplays } from "../replays/RunReplays";
import { SIDE_NAME, sideName } from "../replays/sides";

const STRESS_TEST = graphql(
  `
    query StressTest($uid: ID!) {
      stressTest(uid: $uid) {
        ...RunParts
        scenarios
        focus
        sides {
          ...SideNameParts
          tally {
            passed
            failed
          }
        }
        findings {
          uid
          title
          status
          conversations
        }
      }
    }
  `,
  [RUN, SIDE_NAME],
);
const REPLAYS = graphql(
  `
    query StressReplays($uid: ID!, $after: String) {
      stressTest(uid: $uid) {
        replays(after: $after) {
          ...RunReplaysParts
        }
      }
    }
  `,
  [RUN_REPLAYS],
);
const PROGRESS = graphql(`
  subscription StressTestProgress($uid: ID!) {
    stressTestProgress(uid: $uid) {
      status
    }
  }
`);
const CANCEL = graphql(`
  mutation CancelStressTest($uid: ID!) {
    cancelStressTest(uid: $uid) {
      __typename
    }
  }
`);

export function StressTest() {
  const uid = useUid();
  useFollow(PROGRESS, { uid });
  return (
    <Loaded read={useRead(STRESS_TEST, { uid })}>
      {({ stressTest }) => (
        <AgentFrame uid={stressTest.agent.uid} tab="findings">
          <Shown stressTest={stressTest} />
        </AgentFrame>
      )}
    </Loaded>
  );
}

function Shown({ stressTest: run }: ResultOf<typeof STRESS_TEST>) {
  const { uid, agent, findings, scenarios, focus } = run;
  const [side] = run.sides;
  const replays = usePages(REPLAYS, { uid }, (result) => result.stressTest.replays);
  return (
    <Page title="Stress test" about={`${side ? `${sideName(side)}. ` : ""}${focus ? `Focus: ${focus}` : ""}`}>
      <div className="stack">
        {side && run.status === "FINISHED" && <Result {...side.tally} scenarios={scenarios} />}
        <RunState run={run} onCancel={() => act(CANCEL, { uid })} />
      </div>
      {findings.length > 0 && (
        <Section title="What it found" about="Open one to make a test of it.">
          <Table
            label="Findings"
            rows={findings}
            rowKey={(finding) => finding.uid}
            columns={[
              {
                head: "Finding",
                cell: (finding) => <Link href={paths.finding(agent.uid, finding.uid)}>{finding.title}</Link>,
              },
              { head: "Status", cell: ({ status }) => <Status value={status} /> },
              { head: "In production", cell: ({ conversations }) => plural(conversations, "conversation") },
            ]}
          />
        </Section>
      )}
      <Section title="Scenarios" about="One that breaks is played once more.">
        {!run.endedAt && replays.total === 0 ? (
          <p className="muted">The judge is writing them.</p>
        ) : (
          <RunReplays pages={replays} of="Scenario" />
        )}
      </Section>
    </Page>
  );
}

function Result({ passed, failed, scenarios }: { passed: number; failed: number; scenarios: number }) {
  const judged = passed + failed;
  return (
    <Notice tone={failed ? "bad" : judged < scenarios ? "warn" : "good"}>
      <h2>
        {judged
          ? `${count(failed)} of ${plural(judged, "scenario")} showed an issue`
          : "No scenario could be judged"}
      </h2>
      {judged < scenarios && (
        <p>
          Of the {count(scenarios)} asked for, {count(scenarios - judged)} could not be written, played or
          judged.
        </p>
      )}
    </Notice>
  );
}
