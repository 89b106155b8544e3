import { Link } from "wouter";
import { act } from "../../api/client";
import { useFollow } from "../../api/following";
import { graphql, type ResultOf } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { Verdict, VERDICT } from "../../jobs/Verdict";
import { paths } from "../../paths";
import { AgentFrame } from "../../shell/AgentFrame";
import { useUid } from "../../shell/routing";
import { FormDialog } from "../../ui/actions";
import { Progress } from "../../ui/Figures";
import { dollars, duration, plural } from "../../ui/format";
import { Loaded } from "../../ui/Loaded";
import { Prose } from "../../ui/Notice";
import { Page } from "../../ui/Page";
import { Table } from "../../ui/Table";
import { costChange } from "./check";
import { Score, TALLY } from "./Score";

const SHORTLIST = graphql(
  `
    query Shortlist($uid: ID!) {
      shortlist(uid: $uid) {
        uid
        endedAt
        progress {
          done
          planned
        }
        checks {
          ...VerdictParts
          error
          reasons
          costRatio
          agent {
            uid
          }
          live {
            model {
              name
            }
            tally {
              ...CheckTally
            }
          }
          candidate {
            model {
              name
            }
            tally {
              ...CheckTally
            }
            costPerConversation
            medianFirstReplyMs
          }
        }
      }
    }
  `,
  [VERDICT, TALLY],
);
const PROGRESS = graphql(`
  subscription ShortlistProgress($uid: ID!) {
    shortlistProgress(uid: $uid) {
      uid
    }
  }
`);
const CANCEL = graphql(`
  mutation CancelShortlist($uid: ID!) {
    cancelShortlist(uid: $uid) {
      __typename
    }
  }
`);

type Listed = ResultOf<typeof SHORTLIST>["shortlist"];

export function Shortlist() {
  const uid = useUid();
  useFollow(PROGRESS, { uid });
  return (
    <Loaded read={useRead(SHORTLIST, { uid })}>
      {({ shortlist }) => {
        const [first] = shortlist.checks;
        return (
          first && (
            <AgentFrame uid={first.agent.uid} tab="models">
              <Page
                title={`${plural(shortlist.checks.length, "candidate")} in place of ${first.live.model?.name}`}
                about={
                  shortlist.endedAt
                    ? "Ranked by verdict, and then by measured cost. Open one for its next step."
                    : "The order can change until every check has ended."
                }
              >
                {!shortlist.endedAt && <Going shortlist={shortlist} />}
                <Ranking checks={shortlist.checks} />
              </Page>
            </AgentFrame>
          )
        );
      }}
    </Loaded>
  );
}

function Going({ shortlist: { uid, progress } }: { shortlist: Listed }) {
  return (
    <div className="card row">
      <Progress {...progress} of="replays" />
      <FormDialog
        label="Stop"
        title="Stop these checks?"
        submit="Stop them"
        isDangerous
        onSubmit={() => act(CANCEL, { uid })}
      >
        <p>Verdicts that are in stay. The other checks stop, and give back what they have not used.</p>
      </FormDialog>
    </div>
  );
}

function Ranking({ checks }: { checks: Listed["checks"] }) {
  return (
    <Table
      label="Candidates"
      rows={checks}
      rowKey={(check) => check.uid}
      columns={[
        {
          head: "Candidate",
          cell: (check) => (
            <>
              <Link href={paths.check(check.uid)}>{check.candidate.model?.name}</Link>
              <p className="muted">
                <Prose text={check.error ?? check.reasons.join(" ")} />
                {check.status === "CANCELLED" && "It was stopped early, so its counts prove nothing."}
              </p>
            </>
          ),
        },
        { head: "Verdict", cell: (check) => <Verdict check={check} /> },
        { head: "Passed", cell: (check) => <Score tally={check.candidate.tally} /> },
        { head: "Live passed", cell: (check) => <Score tally={check.live.tally} /> },
        {
          head: "Cost per conversation",
          kind: "number",
          cell: ({ candidate, costRatio }) => (
            <>
              {dollars(candidate.costPerConversation)}
              {costRatio !== null && <p className="muted nowrap">{costChange(costRatio)}</p>}
            </>
          ),
        },
        {
          head: "Median first reply",
          kind: "number",
          cell: (check) => duration(check.candidate.medianFirstReplyMs),
        },
      ]}
    />
  );
}
