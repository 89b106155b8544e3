import { useEffect, useRef, useState } from "react";
import { Link } from "wouter";
import { graphql, type ResultOf } from "../../api/graphql";
import { usePages } from "../../api/reading";
import { paths } from "../../paths";
import { useAddressState } from "../../ui/address";
import { count, plural, pValue } from "../../ui/format";
import { Empty, Loaded } from "../../ui/Loaded";
import { Notice } from "../../ui/Notice";
import { Section } from "../../ui/Page";
import { Badge, Status, toneOf } from "../../ui/Status";
import { Table } from "../../ui/Table";
import type { Check } from "./check";
import { RebuildTests } from "./offers";
import { Score, TALLY } from "./Score";
import { SideBySide } from "./SideBySide";

const TESTS = graphql(
  `
    query CheckedTests($uid: ID!, $after: String) {
      check(uid: $uid) {
        tests(first: 200, after: $after) {
          nodes {
            name
            outcome
            p
            flakyOnLive
            explanation
            test {
              uid
            }
            live {
              tally {
                ...CheckTally
              }
            }
            candidate {
              replayUid
              tally {
                ...CheckTally
              }
            }
          }
          pageInfo {
            hasNextPage
            endCursor
          }
        }
      }
    }
  `,
  [TALLY],
);

type Tested = ResultOf<typeof TESTS>["check"]["tests"]["nodes"][number];

const TROUBLES = ["REGRESSED", "DROPPED", "UNCLEARED", "NOT_COMPARED"];
const FEW = 8;

function rank(test: Tested): number {
  const at = TROUBLES.indexOf(test.outcome);
  return at >= 0 ? at : TROUBLES.length + (test.explanation ? 0 : 1);
}

export function CheckedTests({ check }: { check: Check }) {
  const pages = usePages(TESTS, { uid: check.uid }, (result) => result.check.tests);
  const { more, isFetchingMore, error } = pages;
  // Every page is read, since the test that regressed may be on the last.
  useEffect(() => {
    if (!isFetchingMore && !error) more?.();
  }, [more, isFetchingMore, error]);
  return (
    <Loaded read={more ? { ...pages, data: undefined } : pages}>
      {(tests) => (
        <Results check={check} tests={check.verdict ? tests.toSorted((a, b) => rank(a) - rank(b)) : tests} />
      )}
    </Loaded>
  );
}

function Results({ check, tests }: { check: Check; tests: Tested[] }) {
  const [chosen, choose] = useAddressState("test");
  const [showsAll, setShowsAll] = useState(false);
  const transcripts = useRef<HTMLDivElement>(null);
  const isFinal = !!check.verdict;
  const opened =
    tests.find((each) => each.test.uid === chosen) ??
    tests.find((each) => isFinal && each.candidate.replayUid);
  const rows = tests.filter((each, at) => showsAll || at < FEW || (isFinal && rank(each) <= TROUBLES.length));

  function open(each: Tested) {
    choose(each.test.uid);
    requestAnimationFrame(() => transcripts.current?.focus());
  }

  return (
    <>
      <Section title="Tests" about={!isFinal && "These counts are not a verdict."}>
        {tests.length ? (
          <Table
            label="Tests"
            rows={rows}
            rowKey={(each) => each.test.uid}
            columns={[
              { head: "Test", cell: (each) => <Named each={each} agent={check.agent.uid} /> },
              { head: "Live", cell: (each) => <Score tally={each.live.tally} /> },
              { head: "Candidate", cell: (each) => <Score tally={each.candidate.tally} /> },
              isFinal && {
                head: "p",
                kind: "number",
                cell: (each) => <span className="nowrap">{pValue(each.p)}</span>,
              },
              isFinal && { head: "Outcome", cell: (each) => <Outcome each={each} /> },
              {
                head: "Transcripts",
                kind: "actions",
                cell: (each) => (
                  <button className="quiet" aria-current={each === opened} onClick={() => open(each)}>
                    Transcripts
                  </button>
                ),
              },
            ]}
          />
        ) : (
          <Empty title="No test has been replayed">Each appears here as its replays begin.</Empty>
        )}
        {rows.length < tests.length && (
          <div>
            <button onClick={() => setShowsAll(true)}>Show all {count(tests.length)} tests</button>
          </div>
        )}
        {check.leftOut.length > 0 && <LeftOut tests={check.leftOut} />}
      </Section>
      {opened && (
        <div ref={transcripts} tabIndex={-1} className="check-transcripts">
          <SideBySide
            key={opened.test.uid}
            check={check}
            test={opened.test.uid}
            name={opened.name}
            telling={opened.candidate.replayUid}
          />
        </div>
      )}
    </>
  );
}

function Named({ each, agent }: { each: Tested; agent: string }) {
  return (
    <>
      <Link href={paths.test(agent, each.test.uid)}>{each.name}</Link>
      {each.explanation && <p className="said muted">{each.explanation}</p>}
    </>
  );
}

function Outcome({ each }: { each: Tested }) {
  // A test that nobody passes has held, but a green tick beside it would mislead.
  const failsOnBoth =
    toneOf(each.outcome) === "good" && !each.live.tally.passed && !each.candidate.tally.passed;
  return (
    <div className="row">
      {failsOnBoth ? <Badge tone="warn">Fails on both</Badge> : <Status value={each.outcome} />}
      {each.flakyOnLive && <Badge>Flaky on live</Badge>}
    </div>
  );
}

function LeftOut({ tests }: { tests: Check["leftOut"] }) {
  return (
    <Notice tone="warn">
      <p>
        {plural(tests.length, "test")} stayed out, for missing the point on live:{" "}
        {tests.map((test) => test.name).join(", ")}.
      </p>
      <div>
        <RebuildTests />
      </div>
    </Notice>
  );
}
