import { Link } from "wouter";
import { act } from "../../api/client";
import { useFollow } from "../../api/following";
import { graphql, type ResultOf } from "../../api/graphql";
import { usePages, useRead } from "../../api/reading";
import { RUN, RunState } from "../../jobs/Run";
import { paths } from "../../paths";
import { AgentFrame } from "../../shell/AgentFrame";
import { useUid } from "../../shell/routing";
import { Stat, Stats } from "../../ui/Figures";
import { count, dollars, duration, plural, words } from "../../ui/format";
import { Empty, Loaded, Paged } from "../../ui/Loaded";
import { Notice, Prose } from "../../ui/Notice";
import { Page, Section } from "../../ui/Page";
import { Badge, Status, toneOf } from "../../ui/Status";
import { Table } from "../../ui/Table";
import { Folded } from "../replays/Folded";
import { RUN_REPLAYS, RunReplays } from "../replays/RunReplays";
import { played, Score, TALLY, type Tally } from "../replays/Score";
import { SeenTests } from "./SeenTests";

const VERIFICATION = graphql(
  `
    query Verification($uid: ID!) {
      verification(uid: $uid) {
        ...RunParts
        trainingUid
        improvement
        reasons
        leftOut {
          uid
          name
        }
        sides {
          uid
          model {
            name
          }
          tally {
            ...ScoreParts
          }
          measuredConversations
          costPerConversation
          medianFirstReplyMs
          p95FirstReplyMs
        }
      }
    }
  `,
  [RUN, TALLY],
);
const RESULT = graphql(
  `
    fragment VerifiedSide on SideResult {
      tally {
        ...ScoreParts
      }
      reason
      replayUid
    }
  `,
  [TALLY],
);
const TESTS = graphql(
  `
    query VerifiedTests($uid: ID!, $after: String) {
      verification(uid: $uid) {
        tests(after: $after) {
          nodes {
            name
            outcome
            test {
              uid
            }
            base {
              ...VerifiedSide
            }
            trained {
              ...VerifiedSide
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
  [RESULT],
);
const REPLAYS = graphql(
  `
    query VerificationReplays($uid: ID!, $after: String) {
      verification(uid: $uid) {
        replays(after: $after) {
          ...RunReplaysParts
        }
      }
    }
  `,
  [RUN_REPLAYS],
);
const PROGRESS = graphql(`
  subscription VerificationProgress($uid: ID!) {
    verificationProgress(uid: $uid) {
      status
    }
  }
`);
const CANCEL = graphql(`
  mutation CancelVerification($uid: ID!) {
    cancelVerification(uid: $uid) {
      __typename
    }
  }
`);

type Props = ResultOf<typeof VERIFICATION>;

export function VerificationPage() {
  const uid = useUid();
  useFollow(PROGRESS, { uid });
  return (
    <Loaded read={useRead(VERIFICATION, { uid })}>
      {({ verification }) => (
        <AgentFrame uid={verification.agent.uid} tab="trainings">
          <Shown verification={verification} />
        </AgentFrame>
      )}
    </Loaded>
  );
}

function Shown({ verification }: Props) {
  const { uid, improvement, sides } = verification;
  const [base, trained] = sides;
  const training = paths.training(verification.trainingUid);
  return (
    <Page
      title={`${trained?.model?.name} against ${base?.model?.name}`}
      about={
        <>
          A verification of <Link href={training}>a training</Link>: the agent's tests on the trained model
          and on its base.
        </>
      }
    >
      <div className="stack">
        {improvement && (
          <Notice tone={toneOf(improvement)}>
            <h2>{words(improvement)}</h2>
            {verification.reasons.map((reason) => (
              <p key={reason}>
                <Prose text={reason} />
              </p>
            ))}
            <div>
              <Link className="button" href={training}>
                Open the training
              </Link>
            </div>
          </Notice>
        )}
        <RunState run={verification} onCancel={() => act(CANCEL, { uid })} />
        <SeenTests tests={verification.leftOut}>They were left out.</SeenTests>
        <Measures verification={verification} />
      </div>
      <Section title="Tests" about={!improvement && "These counts are not a result."}>
        <Tests verification={verification} />
        <Folded summary="Every replay">
          <Replays verification={verification} />
        </Folded>
      </Section>
    </Page>
  );
}

/** Of all that were played, as the result counts them: missing the point is not passing. */
const passedOf = (tally: Tally) => `${count(tally.passed)} of ${count(played(tally))}`;

function Measures({ verification: { sides, improvement } }: Props) {
  const [base, trained] = sides;
  if (!base || !trained || !(improvement || trained.measuredConversations)) return null;
  return (
    <section className="stack tight" aria-label="Cost and latency">
      <Stats>
        <Stat
          label={improvement ? "Replays passed" : "Replays passed so far"}
          value={passedOf(trained.tally)}
          note={`Base: ${passedOf(base.tally)}`}
        />
        <Stat
          label="Cost per conversation"
          value={dollars(trained.costPerConversation)}
          note={`Base: ${dollars(base.costPerConversation)}`}
        />
        <Stat
          label="First reply, median"
          value={duration(trained.medianFirstReplyMs)}
          note={`Base: ${duration(base.medianFirstReplyMs)}`}
        />
        <Stat
          label="First reply, p95"
          value={duration(trained.p95FirstReplyMs)}
          note={`Base: ${duration(base.p95FirstReplyMs)}`}
        />
      </Stats>
      <small>
        The trained model's figures, measured on {plural(trained.measuredConversations, "replay")} a side. A
        base that is served beside it is given the same price.
      </small>
    </section>
  );
}

function Tests({ verification: { uid, agent, improvement } }: Props) {
  return (
    <Paged
      pages={usePages(TESTS, { uid }, (result) => result.verification.tests)}
      empty={<Empty title="No test has been replayed">Each appears here as its replays begin.</Empty>}
    >
      {(tests) => (
        <Table
          label="Tests"
          rows={tests}
          rowKey={({ test }) => test.uid}
          columns={[
            {
              head: "Test",
              cell: ({ name, test }) => <Link href={paths.test(agent.uid, test.uid)}>{name}</Link>,
            },
            { head: "Base", cell: ({ base }) => <Result {...base} /> },
            { head: "Trained", cell: ({ trained }) => <Result {...trained} /> },
            !!improvement && {
              head: "Outcome",
              // A test that neither passes has held, but a green tick beside it would mislead.
              cell: ({ outcome, base, trained }) =>
                toneOf(outcome) === "good" && !base.tally.passed && !trained.tally.passed ? (
                  <Badge tone="warn">Fails on both</Badge>
                ) : (
                  <Status value={outcome} />
                ),
            },
          ]}
        />
      )}
    </Paged>
  );
}

function Result({ tally, reason, replayUid }: ResultOf<typeof RESULT>) {
  return (
    <>
      <div className="row">
        <Score tally={tally} />
        {replayUid && <Link href={paths.replay(replayUid)}>See a replay</Link>}
      </div>
      {reason && <small className="clamp">{reason}</small>}
    </>
  );
}

function Replays({ verification: { uid, sides } }: Props) {
  return (
    <RunReplays
      pages={usePages(REPLAYS, { uid }, (result) => result.verification.replays)}
      side={{ head: "Model", cell: ({ sideUid }) => (sideUid === sides[0]?.uid ? "Base" : "Trained") }}
    />
  );
}
