import { Link } from "wouter";
import { graphql, type ResultOf } from "../../api/graphql";
import { usePages, useRead } from "../../api/reading";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { useUid } from "../../shell/routing";
import { Facts } from "../../ui/Figures";
import { plural } from "../../ui/format";
import { Loaded, Paged } from "../../ui/Loaded";
import { Notice } from "../../ui/Notice";
import { Page, Section } from "../../ui/Page";
import { Status } from "../../ui/Status";
import { Time } from "../../ui/Time";
import { TEST } from "../tests/definition";
import { TestsTable } from "../tests/Tests";
import { NextStep } from "./NextStep";
import { Triage } from "./Triage";
import "./findings.css";

const FINDING = graphql(
  `
    query Finding($uid: ID!) {
      finding(uid: $uid) {
        uid
        title
        status
        statusAt
        reason
        conversations
        scenarios
        lastSeenAt
        mergedInto {
          uid
          title
        }
        tests {
          ...TestParts
        }
      }
    }
  `,
  [TEST],
);
const ISSUES = graphql(`
  query FindingIssues($uid: ID!, $after: String) {
    finding(uid: $uid) {
      issues(first: 10, after: $after) {
        nodes {
          uid
          quote
          explanation
          expected
          createdAt
          replayUid
          conversation {
            uid
            id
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
`);

export function Finding() {
  const read = useRead(FINDING, { uid: useUid() });
  return <Loaded read={read}>{({ finding }) => <Shown finding={finding} />}</Loaded>;
}

function Shown({ finding }: ResultOf<typeof FINDING>) {
  const agent = useAgent();
  const { uid, status, mergedInto, conversations, scenarios, lastSeenAt, tests } = finding;
  return (
    <Page
      title={finding.title}
      about={
        <p>
          <Status value={status} />{" "}
          {!mergedInto && (
            <>
              In {plural(conversations, "conversation")}
              {scenarios > 0 && ` and ${plural(scenarios, "stress scenario")}`}.{" "}
              {lastSeenAt && (
                <>
                  Last seen <Time at={lastSeenAt} />.
                </>
              )}
            </>
          )}
        </p>
      }
      actions={<Triage uid={uid} isOpen={status === "OPEN"} />}
    >
      {status === "OPEN" ? (
        <NextStep finding={uid} hasTest={tests.length > 0} />
      ) : (
        <Notice>
          {mergedInto ? (
            <p>
              Its issues and tests count under{" "}
              <Link href={paths.finding(agent.uid, mergedInto.uid)}>{mergedInto.title}</Link>.
            </p>
          ) : (
            <p>
              {status === "FIXED"
                ? "Its tests stay, and it opens again if a later conversation shows it."
                : "It still collects issues, but no run takes its tests."}
            </p>
          )}
          <Facts of={{ Since: <Time at={finding.statusAt} />, Reason: finding.reason || null }} />
        </Notice>
      )}
      {tests.length > 0 && (
        <Section title="Tests">
          <TestsTable tests={tests} />
        </Section>
      )}
      {!mergedInto && <Issues uid={uid} />}
    </Page>
  );
}

function Issues({ uid }: { uid: string }) {
  const agent = useAgent();
  return (
    <Section title="Issues" about="Newest first, in the agent's words and the judge's.">
      <Paged
        pages={usePages(ISSUES, { uid }, (result) => result.finding.issues)}
        empty={<p className="muted">No conversation shows it any more.</p>}
      >
        {(issues) =>
          issues.map(({ uid: key, quote, explanation, expected, createdAt, replayUid, conversation }) => (
            <article key={key} className="card stack">
              {quote === null ? (
                <p className="muted">Its text is past the workspace's retention.</p>
              ) : (
                <blockquote className="issue-quote said" dir="auto">
                  {quote}
                </blockquote>
              )}
              <Facts of={{ "What went wrong": explanation, Expected: expected }} />
              <small className="row">
                {conversation && (
                  <Link href={paths.conversation(agent.uid, conversation.uid)}>
                    Conversation {conversation.id}
                  </Link>
                )}
                {replayUid && <Link href={paths.replay(replayUid)}>A stress test's replay</Link>}
                <Time at={createdAt} />
              </small>
            </article>
          ))
        }
      </Paged>
    </Section>
  );
}
