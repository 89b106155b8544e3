import { useState } from "react";
import { Link } from "wouter";
import { graphql, type ResultOf } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { paths } from "../../paths";
import { plural, words } from "../../ui/format";
import { Empty, Loaded } from "../../ui/Loaded";
import { Notice } from "../../ui/Notice";
import { Section } from "../../ui/Page";
import { toneOf } from "../../ui/Status";
import { Transcript } from "../../ui/Transcript";
import { candidateName, liveName, type Check } from "./check";

const REPLAYS = graphql(`
  query CheckReplays($uid: ID!, $test: ID!) {
    check(uid: $uid) {
      replays(test: $test, first: 200) {
        nodes {
          uid
          sideUid
          repeat
          status
        }
      }
    }
  }
`);
const REPLAY = graphql(`
  query CheckReplay($uid: ID!) {
    replay(uid: $uid) {
      uid
      repeat
      status
      reason
      point
      transcript {
        role
        source
        text
        toolCalls {
          name
          arguments
        }
      }
    }
  }
`);

type Listed = ResultOf<typeof REPLAYS>["check"]["replays"]["nodes"][number];
type Replay = ResultOf<typeof REPLAY>["replay"];

const ENDED = ["PASSED", "FAILED", "NOT_REACHED", "BROKE"];

/** `telling` is the candidate's replay that shows its commonest failure. Live's shows a pass, if it has one. */
export function SideBySide(props: { check: Check; test: string; name: string; telling: string | null }) {
  const { check, test } = props;
  const [pickedLive, pickLive] = useState<string>();
  const [pickedCandidate, pickCandidate] = useState<string>();
  return (
    <Section title="Side by side" about={props.name}>
      <Loaded read={useRead(REPLAYS, { uid: check.uid, test })}>
        {(result) => {
          const of = (side: string) =>
            result.check.replays.nodes.filter((each) => each.sideUid === side && ENDED.includes(each.status));
          const live = of(check.live.uid);
          const passing = live.find((each) => each.status === "PASSED")?.uid;
          const candidate = of(check.candidate.uid);
          const onLive = pickedLive ?? passing ?? live[0]?.uid;
          const onCandidate = pickedCandidate ?? props.telling ?? candidate[0]?.uid;
          return (
            <div className="columns">
              <Side
                side="Live"
                model={liveName(check)}
                replays={live}
                uid={onLive}
                pick={pickLive}
                beside={onCandidate}
              />
              <Side
                side="Candidate"
                model={candidateName(check)}
                replays={candidate}
                uid={onCandidate}
                pick={pickCandidate}
                beside={onLive}
              />
            </div>
          );
        }}
      </Loaded>
    </Section>
  );
}

interface SideProps {
  side: string;
  model: string;
  replays: Listed[];
  uid: string | undefined;
  pick: (uid: string) => void;
  /** The other side's replay. */
  beside: string | undefined;
}

function Side({ side, model, replays, uid, pick, beside }: SideProps) {
  return (
    <section className="stack" aria-label={side}>
      <div className="row spread">
        <h3>
          {side} <span className="muted">{model}</span>
        </h3>
        {uid && (
          <select aria-label={`${side} replay`} value={uid} onChange={(event) => pick(event.target.value)}>
            {!replays.some((each) => each.uid === uid) && <option value={uid}>A later replay</option>}
            {replays.map((each) => (
              <option key={each.uid} value={each.uid}>
                Replay {each.repeat}: {words(each.status).toLowerCase()}
              </option>
            ))}
          </select>
        )}
      </div>
      {uid ? (
        <Shown uid={uid} beside={beside ?? uid} />
      ) : (
        <Empty title="No replay has ended">One appears here when it does.</Empty>
      )}
    </section>
  );
}

function Shown({ uid, beside }: { uid: string; beside: string }) {
  const other = useRead(REPLAY, { uid: beside }).data?.replay;
  return (
    <Loaded read={useRead(REPLAY, { uid })}>
      {({ replay }) => <FromThePoint replay={replay} marked={turnToRead(replay, other)} />}
    </Loaded>
  );
}

/** Two models seldom use the same words, so a difference in their calls says more than an earlier one in text. */
function turnToRead({ transcript, point, status }: Replay, other: Replay | undefined) {
  if (point === null) return null;
  if (other && other.point !== null && other.status !== status) {
    const [ours, theirs] = [transcript.slice(point), other.transcript.slice(other.point)];
    for (const part of ["toolCalls", "text"] as const) {
      const at = ours.findIndex(
        (turn, n) =>
          turn.role === "assistant" &&
          JSON.stringify(turn[part]) !== JSON.stringify(theirs[n]?.[part] ?? turn[part]),
      );
      if (at >= 0) return { at: point + at, label: "Where the two differ" };
    }
  }
  return { at: point, label: "The point checked" };
}

/** Both sides open at the customer's last message before the point, so that their answers line up. */
function FromThePoint({ replay, marked }: { replay: Replay; marked: ReturnType<typeof turnToRead> }) {
  const { transcript: turns, point, status } = replay;
  const upTo = point ?? turns.length;
  const from = Math.max(
    turns.findLastIndex((turn, at) => at <= upTo && turn.role === "user"),
    0,
  );
  const earlier = turns.slice(0, from);
  const said = earlier.filter((turn) => turn.source !== "PROMPT").length;
  return (
    <>
      {from > 0 && (
        <details>
          <summary>{said ? plural(said, "earlier turn") : "The prompt"}</summary>
          <Transcript turns={earlier} aside={simulated} />
        </details>
      )}
      <Transcript
        turns={turns.slice(from)}
        aside={simulated}
        marked={marked && { ...marked, at: marked.at - from }}
      />
      <Notice tone={toneOf(status)}>
        <p className="said">
          <span className="strong">{words(status)}.</span> {replay.reason}{" "}
          <Link href={paths.replay(replay.uid)}>Open this replay</Link>
        </p>
      </Notice>
    </>
  );
}

function simulated(turn: Replay["transcript"][number]) {
  return turn.source === "SIMULATOR" && "simulated";
}
