import { Link } from "wouter";
import { act } from "../../api/client";
import { useFollow } from "../../api/following";
import { graphql, type ResultOf } from "../../api/graphql";
import { usePages, useRead } from "../../api/reading";
import { RUN, RunState } from "../../jobs/Run";
import { AgentFrame, useAgent } from "../../shell/AgentFrame";
import { useUid } from "../../shell/routing";
import { count, dollars, duration, plural } from "../../ui/format";
import { Loaded } from "../../ui/Loaded";
import { Notice } from "../../ui/Notice";
import { Page, Section } from "../../ui/Page";
import { Badge } from "../../ui/Status";
import { Table } from "../../ui/Table";
import { differenceOf } from "../configurations/naming";
import { Folded } from "../replays/Folded";
import { RUN_REPLAYS, RunReplays } from "../replays/RunReplays";
import { played, TALLY, toneOfTally, type Tally } from "../replays/Score";
import { SIDE_NAME, sideName } from "../replays/sides";
import { AllTests, NotPassed } from "./ComparedTests";

const COMPARISON = graphql(
  `
    query Comparison($uid: ID!) {
      comparison(uid: $uid) {
        ...RunParts
        repeats
        sides {
          ...SideNameParts
          tally {
            ...ScoreParts
          }
          costPerConversation
          medianFirstReplyMs
        }
      }
    }
  `,
  [RUN, SIDE_NAME, TALLY],
);
const REPLAYS = graphql(
  `
    query ComparisonReplays($uid: ID!, $after: String) {
      comparison(uid: $uid) {
        replays(after: $after) {
          ...RunReplaysParts
        }
      }
    }
  `,
  [RUN_REPLAYS],
);
const PROGRESS = graphql(`
  subscription ComparisonProgress($uid: ID!) {
    comparisonProgress(uid: $uid) {
      status
    }
  }
`);
const CANCEL = graphql(`
  mutation CancelComparison($uid: ID!) {
    cancelComparison(uid: $uid) {
      __typename
    }
  }
`);

type Props = ResultOf<typeof COMPARISON>;

export function Comparison() {
  const uid = useUid();
  useFollow(PROGRESS, { uid });
  return (
    <Loaded read={useRead(COMPARISON, { uid })}>
      {({ comparison }) => (
        <AgentFrame uid={comparison.agent.uid} tab="configurations">
          <Shown comparison={comparison} />
        </AgentFrame>
      )}
    </Loaded>
  );
}

function Shown({ comparison }: Props) {
  const { uid, sides, repeats, status } = comparison;
  const [only] = sides.length === 1 ? sides : [];
  const often = repeats === 1 ? "once" : `${repeats} times`;
  const hasTrouble = sides.some(({ tally }) => tally.passed < played(tally));
  return (
    <Page
      title="Comparison"
      about={
        only
          ? `${sideName(only)}, with each test replayed ${often}.`
          : `Each test replayed ${often} on ${sides.length} configurations. It gives counts, and no verdict.`
      }
    >
      <div className="stack">
        {only && status === "FINISHED" && (
          <Headline tally={only.tally} of={repeats === 1 ? "test" : "replay"} />
        )}
        <RunState run={comparison} onCancel={() => act(CANCEL, { uid })} />
      </div>
      {!only && <Totals comparison={comparison} />}
      {hasTrouble && <NotPassed uid={uid} sides={sides} />}
      <Section title="All tests">
        <AllTests uid={uid} sides={sides} />
        <Folded summary="Every replay">
          <Replays comparison={comparison} />
        </Folded>
      </Section>
      {only && <Totals comparison={comparison} />}
    </Page>
  );
}

function Headline({ tally, of }: { tally: Tally; of: string }) {
  const { passed, failed, broke, notReached } = tally;
  const all = plural(played(tally), of);
  const ended = [failed && "failed", broke && "broke"].filter(Boolean).join(" or ");
  return (
    <Notice tone={toneOfTally(tally)}>
      <h2>
        {ended
          ? `${count(failed + broke)} of ${all} ${ended}`
          : passed
            ? `${count(passed)} of ${all} passed`
            : "No test reached its point, so nothing was proved"}
      </h2>
      {passed < played(tally) && (
        <p>
          Passed: {count(passed)}. Failed: {count(failed)}. Broke: {count(broke)}. Not reached:{" "}
          {count(notReached)}.
        </p>
      )}
      {broke > 0 && (
        <p>
          A replay breaks when a provider or an endpoint gives no usable answer. Look at that before the
          agent.
        </p>
      )}
    </Notice>
  );
}

function Totals({ comparison: { sides, status } }: Props) {
  const agent = useAgent();
  const live = agent.liveConfiguration?.uid;
  const tallied = (head: string, name: "passed" | "failed" | "broke" | "notReached") => ({
    head,
    kind: "number" as const,
    cell: (side: (typeof sides)[number]) => count(side.tally[name]),
  });
  return (
    <Section
      title={status === "FINISHED" ? "Totals" : "Totals so far"}
      about="Cost is the agent's own calls at list price."
    >
      <Table
        label="Totals"
        rows={sides}
        rowKey={(side) => side.uid}
        columns={[
          {
            head: "Configuration",
            cell: (side) => (
              <>
                <Link href={differenceOf(agent.uid, side.configuration.uid)}>{sideName(side)}</Link>{" "}
                {side.configuration.uid === live && <Badge>Live now</Badge>}
              </>
            ),
          },
          tallied("Passed", "passed"),
          tallied("Failed", "failed"),
          tallied("Broke", "broke"),
          tallied("Not reached", "notReached"),
          {
            head: "Cost per conversation",
            kind: "number",
            cell: (side) => dollars(side.costPerConversation),
          },
          { head: "Median first reply", kind: "number", cell: (side) => duration(side.medianFirstReplyMs) },
        ]}
      />
    </Section>
  );
}

function Replays({ comparison: { uid, sides } }: Props) {
  const numbers = new Map(sides.map((side) => [side.uid, side.configuration.number]));
  return (
    <RunReplays
      pages={usePages(REPLAYS, { uid }, (result) => result.comparison.replays)}
      side={sides.length > 1 && { head: "Configuration", cell: (replay) => numbers.get(replay.sideUid) }}
    />
  );
}
