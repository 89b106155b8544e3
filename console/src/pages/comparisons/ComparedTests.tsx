import { Link } from "wouter";
import { graphql, type ResultOf } from "../../api/graphql";
import { usePages } from "../../api/reading";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { Paged } from "../../ui/Loaded";
import { Section } from "../../ui/Page";
import { Table } from "../../ui/Table";
import { Folded } from "../replays/Folded";
import { ReplayTranscript } from "../replays/ReplayTranscript";
import { Score, TALLY } from "../replays/Score";
import { sideName, type SIDE_NAME } from "../replays/sides";

const TESTS = graphql(
  `
    query ComparedTests($uid: ID!, $onlyNotPassed: Boolean!, $first: Int!, $after: String) {
      comparison(uid: $uid) {
        tests(onlyNotPassed: $onlyNotPassed, first: $first, after: $after) {
          nodes {
            name
            test {
              uid
            }
            sides {
              sideUid
              tally {
                ...ScoreParts
              }
              reason
              replayUid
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

interface Props {
  uid: string;
  sides: ResultOf<typeof SIDE_NAME>[];
}

export function NotPassed({ uid, sides }: Props) {
  const agent = useAgent();
  const pages = usePages(TESTS, { uid, onlyNotPassed: true, first: 10 }, (result) => result.comparison.tests);
  const names = new Map(sides.map((side) => [side.uid, sideName(side)]));
  return (
    <Section title="What did not pass">
      <Paged pages={pages} empty={null}>
        {(tests) =>
          tests.map(({ name, test, sides: results }) => (
            <article key={test.uid} className="card stack">
              <div className="row spread">
                <h3>{name}</h3>
                <Link href={paths.test(agent.uid, test.uid)}>See the test</Link>
              </div>
              {results.map(
                ({ sideUid, tally, reason, replayUid }) =>
                  replayUid && (
                    <div key={sideUid} className="stack tight">
                      <div className="row">
                        <Score tally={tally} />
                        {sides.length > 1 && <span className="muted">{names.get(sideUid)}</span>}
                      </div>
                      <p className="said">{reason}</p>
                      <Folded summary="Transcript">
                        <ReplayTranscript uid={replayUid} />
                        <Link href={paths.replay(replayUid)}>Open the replay</Link>
                      </Folded>
                    </div>
                  ),
              )}
            </article>
          ))
        }
      </Paged>
    </Section>
  );
}

export function AllTests({ uid, sides }: Props) {
  const agent = useAgent();
  const pages = usePages(
    TESTS,
    { uid, onlyNotPassed: false, first: 50 },
    (result) => result.comparison.tests,
  );
  return (
    <Paged pages={pages} empty={<p className="muted">Nothing has been replayed.</p>}>
      {(tests) => (
        <Table
          label="All tests"
          rows={tests}
          rowKey={({ test }) => test.uid}
          columns={[
            {
              head: "Test",
              cell: ({ name, test }) => <Link href={paths.test(agent.uid, test.uid)}>{name}</Link>,
            },
            ...sides.map((side, at) => ({
              head: sides.length > 1 ? `Configuration ${side.configuration.number}` : "Result",
              cell: (test: (typeof tests)[number]) =>
                test.sides[at] && <Score tally={test.sides[at].tally} />,
            })),
          ]}
        />
      )}
    </Paged>
  );
}
