import { Link } from "wouter";
import { graphql, type ResultOf } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { paths } from "../../paths";
import { AgentFrame } from "../../shell/AgentFrame";
import { useUid } from "../../shell/routing";
import { Facts } from "../../ui/Figures";
import { dollars, duration, words } from "../../ui/format";
import { Loaded } from "../../ui/Loaded";
import { Notice } from "../../ui/Notice";
import { Page, Section } from "../../ui/Page";
import { toneOf } from "../../ui/Status";
import { Time } from "../../ui/Time";
import type { Definition } from "../tests/definition";
import { Expectations } from "../tests/Expectations";
import { ReplayTranscript } from "./ReplayTranscript";
import { SIDE_NAME, sideName } from "./sides";

const REPLAY = graphql(`
  query Replay($uid: ID!) {
    replay(uid: $uid) {
      uid
      runUid
      sideUid
      repeat
      status
      reason
      cost
      firstReplyMs
      endedAt
      test {
        uid
        agentUid
        name
        definition
      }
    }
  }
`);
const SIDES = graphql(
  `
    query ReplaySides(
      $uid: ID!
      $chk: Boolean! = false
      $cmp: Boolean! = false
      $fix: Boolean! = false
      $bld: Boolean! = false
      $str: Boolean! = false
      $vrf: Boolean! = false
    ) {
      check(uid: $uid) @include(if: $chk) {
        sides {
          ...SideNameParts
        }
      }
      comparison(uid: $uid) @include(if: $cmp) {
        sides {
          ...SideNameParts
        }
      }
      fixProof(uid: $uid) @include(if: $fix) {
        sides {
          ...SideNameParts
        }
      }
      testBuild(uid: $uid) @include(if: $bld) {
        sides {
          ...SideNameParts
        }
      }
      verification(uid: $uid) @include(if: $vrf) {
        sides {
          ...SideNameParts
        }
      }
      stressTest(uid: $uid) @include(if: $str) {
        sides {
          ...SideNameParts
        }
      }
    }
  `,
  [SIDE_NAME],
);

/** By how a run's uid begins. */
const RUNS = {
  chk: { noun: "check", path: paths.check, tab: "models" },
  cmp: { noun: "comparison", path: paths.comparison, tab: "configurations" },
  fix: { noun: "fix proof", path: paths.fixProof, tab: "findings" },
  bld: { noun: "test build", path: paths.testBuild, tab: "tests" },
  str: { noun: "stress test", path: paths.stressTest, tab: "findings" },
  vrf: { noun: "verification", path: paths.verification, tab: "trainings" },
} as const;

const MEANINGS = {
  PENDING: "It waits for its turn.",
  RUNNING: "It is being played.",
  PASSED: "It reached the point, and every expectation held.",
  FAILED: "An expectation did not hold, or the model misbehaved.",
  NOT_REACHED: "It ended before the point, so it says nothing either way.",
  BROKE: "A service gave no usable answer.",
  CANCELLED: "Its job ended first.",
};

export function Replay() {
  const read = useRead(REPLAY, { uid: useUid() });
  return <Loaded read={read}>{({ replay }) => <Shown replay={replay} />}</Loaded>;
}

function Shown({ replay }: ResultOf<typeof REPLAY>) {
  const { test, runUid, status } = replay;
  const kind = runUid.slice(0, 3) as keyof typeof RUNS;
  const run = RUNS[kind];
  const isUnderWay = status === "PENDING" || status === "RUNNING";
  useRead(REPLAY, { uid: replay.uid }, { every: isUnderWay && 2000 });
  const sides = useRead(SIDES, { uid: runUid, [kind]: true }).data ?? {};
  const side = Object.values<{ sides: ResultOf<typeof SIDE_NAME>[] }>(sides)[0]?.sides.find(
    ({ uid }) => uid === replay.sideUid,
  );
  return (
    <AgentFrame uid={test.agentUid} tab={run.tab}>
      <Page
        title={test.name}
        about={
          <>
            Replay {replay.repeat} of <Link href={paths.test(test.agentUid, test.uid)}>this test</Link>, in{" "}
            <Link href={run.path(runUid)}>a {run.noun}</Link>.
          </>
        }
      >
        <Notice tone={toneOf(status)}>
          <p className="strong">{words(status)}</p>
          <p className="said">{replay.reason ?? MEANINGS[status]}</p>
        </Notice>
        <div className="columns">
          <Section title="What was expected">
            <Expectations definition={test.definition as Definition} />
          </Section>
          <Section title="How it ran">
            <Facts
              of={{
                On: side && sideName(side),
                "Cost at list price": dollars(replay.cost),
                "Time to each reply": replay.firstReplyMs.map(duration).join(", ") || null,
                Ended: replay.endedAt && <Time at={replay.endedAt} />,
              }}
            />
          </Section>
        </div>
        {!isUnderWay && (
          <Section title="Transcript">
            <ReplayTranscript uid={replay.uid} />
          </Section>
        )}
      </Page>
    </AgentFrame>
  );
}
