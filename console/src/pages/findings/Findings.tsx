import { Link } from "wouter";
import { graphql, type ResultOf } from "../../api/graphql";
import { usePages, useRead } from "../../api/reading";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { useAddressState } from "../../ui/address";
import { count, plural, words } from "../../ui/format";
import { Empty, Loaded, Paged } from "../../ui/Loaded";
import { PlanRequestLink, Prose } from "../../ui/Notice";
import { Page } from "../../ui/Page";
import { Table } from "../../ui/Table";
import { Time } from "../../ui/Time";
import { FixProofs } from "../fixes/FixProofs";
import { StartStressTest, StressTests } from "./StressTests";

const FINDINGS = graphql(`
  query Findings($agent: String!, $status: FindingStatus!, $after: String) {
    findings(agent: $agent, status: $status, first: 25, after: $after) {
      nodes {
        uid
        title
        conversations
        scenarios
        lastSeenAt
        mergedInto {
          title
        }
        tests {
          uid
        }
      }
      pageInfo {
        hasNextPage
        endCursor
      }
      totalCount
    }
  }
`);
const JUDGING = graphql(`
  query FindingsJudging($agent: String!) {
    judging(agent: $agent) {
      judged
      waiting
      history
      noVerdict
      hold
      explanation
    }
  }
`);

const STATUSES = ["OPEN", "FIXED", "DISMISSED", "MERGED"] as const;

export function Findings() {
  const agent = useAgent();
  const [asked, ask] = useAddressState("status");
  const status = STATUSES.find((each) => each.toLowerCase() === asked) ?? "OPEN";
  const pages = usePages(FINDINGS, { agent: agent.uid, status }, (result) => result.findings);
  return (
    <Page
      title="Findings"
      about="What the agent gets wrong, the most frequent in production first."
      actions={agent.liveConfiguration && <StartStressTest />}
    >
      <div className="stack">
        <div className="row" role="group" aria-label="Status">
          {STATUSES.map((each) => (
            <button
              key={each}
              type="button"
              aria-pressed={each === status}
              onClick={() => ask(each === "OPEN" ? "" : each.toLowerCase())}
            >
              {words(each)}
            </button>
          ))}
        </div>
        <Paged
          pages={pages}
          empty={
            status === "OPEN" ? (
              <NoneOpen />
            ) : (
              <Empty title={`No ${asked} findings`}>A finding's status is changed on its own page.</Empty>
            )
          }
        >
          {(findings) => <List findings={findings} isMerged={status === "MERGED"} />}
        </Paged>
      </div>
      {agent.liveConfiguration && <StressTests />}
      <FixProofs />
    </Page>
  );
}

function List({
  findings,
  isMerged,
}: {
  findings: ResultOf<typeof FINDINGS>["findings"]["nodes"];
  isMerged: boolean;
}) {
  const agent = useAgent();
  return (
    <Table
      label="Findings"
      rows={findings}
      rowKey={({ uid }) => uid}
      columns={[
        {
          head: "Finding",
          cell: ({ uid, title }) => <Link href={paths.finding(agent.uid, uid)}>{title}</Link>,
        },
        isMerged && { head: "Merged into", cell: ({ mergedInto }) => mergedInto?.title },
        !isMerged && {
          head: "Conversations",
          kind: "number",
          cell: ({ conversations }) => count(conversations),
        },
        !isMerged && { head: "Stress scenarios", kind: "number", cell: ({ scenarios }) => count(scenarios) },
        !isMerged && { head: "Tests", kind: "number", cell: ({ tests }) => count(tests.length) },
        !isMerged && { head: "Last seen", cell: ({ lastSeenAt }) => <Time at={lastSeenAt} /> },
      ]}
    />
  );
}

/** No findings must not read as good news when little has been judged. */
function NoneOpen() {
  const agent = useAgent();
  return (
    <Loaded read={useRead(JUDGING, { agent: agent.uid })}>
      {({ judging: { judged, waiting, history, noVerdict, hold, explanation } }) => (
        <Empty title="No open findings">
          <p>
            The judge has read {plural(judged, "conversation")}
            {waiting + history + noVerdict > 0 &&
              `, and has yet to judge ${count(waiting + history + noVerdict)}`}
            . {explanation && <Prose text={explanation} />} {hold === "ALLOWANCE" && <PlanRequestLink />}
          </p>
          <p>
            Findings come from the agent's <Link href={paths.traffic(agent.uid)}>traffic</Link>, and from
            stress tests.
          </p>
        </Empty>
      )}
    </Loaded>
  );
}
