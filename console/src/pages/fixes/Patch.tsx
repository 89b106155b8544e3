import { Link } from "wouter";
import { graphql, type ResultOf } from "../../api/graphql";
import { usePages } from "../../api/reading";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { UnifiedDiff } from "../../ui/Diff";
import { pValue } from "../../ui/format";
import { Paged } from "../../ui/Loaded";
import { Snippet } from "../../ui/Snippet";
import { Badge, Status } from "../../ui/Status";
import { Table } from "../../ui/Table";
import { played, scoreInWords, TALLY } from "../replays/Score";

export const PATCH = graphql(`
  fragment PatchParts on Patch {
    number
    reason
    advice
    diff
  }
`);
const RESULT = graphql(
  `
    fragment PatchSideParts on SideResult {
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
    query PatchedTests($uid: ID!, $after: String) {
      fixProof(uid: $uid) {
        patches {
          number
          tests(after: $after) {
            nodes {
              testUid
              name
              isTarget
              effect
              p
              before {
                ...PatchSideParts
              }
              after {
                ...PatchSideParts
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
    }
  `,
  [RESULT],
);

const NONE = { nodes: [], pageInfo: { hasNextPage: false, endCursor: null } };

interface Props {
  proof: string;
  patch: ResultOf<typeof PATCH>;
  /** Until its replays are over, effects would change under the reader. */
  isFinal: boolean;
}

export function Patch(props: Props) {
  const { reason, advice, diff } = props.patch;
  return (
    <>
      {reason && <p className="said">{reason}</p>}
      {advice && <Snippet label="Add this to the agent's prompt" text={advice} />}
      {diff && <UnifiedDiff text={diff} />}
      {!advice && <Effects {...props} />}
    </>
  );
}

function Effects({ proof, patch, isFinal }: Props) {
  const agent = useAgent();
  // The query gives every patch's tests, so the number is there only to keep each patch's pages apart in the cache.
  const variables = { uid: proof, patch: patch.number };
  const pages = usePages(
    TESTS,
    variables,
    ({ fixProof }) => fixProof.patches.find(({ number }) => number === patch.number)?.tests ?? NONE,
  );
  return (
    <Paged pages={pages} empty={<p className="muted">It has not been replayed.</p>}>
      {(tests) => (
        <Table
          label={`Tests of patch ${patch.number}`}
          rows={tests}
          rowKey={({ testUid }) => testUid}
          columns={[
            {
              head: "Test",
              cell: ({ testUid, name, isTarget, effect, after }) => (
                <div className="stack tight">
                  <span>
                    <Link href={paths.test(agent.uid, testUid)}>{name}</Link>{" "}
                    {isTarget && <Badge>Target</Badge>}
                  </span>
                  {effect !== "IMPROVED" && effect !== "HELD" && after.reason && (
                    <small>{after.reason}</small>
                  )}
                </div>
              ),
            },
            { head: "Unpatched", cell: ({ before }) => <Counts {...before} /> },
            { head: isFinal ? "Patched" : "Patched, so far", cell: ({ after }) => <Counts {...after} /> },
            isFinal && { head: "p", kind: "number", cell: ({ p }) => pValue(p) },
            isFinal && { head: "Effect", cell: ({ effect }) => <Status value={effect} /> },
          ]}
        />
      )}
    </Paged>
  );
}

function Counts({ tally, replayUid }: ResultOf<typeof RESULT>) {
  if (!played(tally)) return <span className="muted">Not replayed</span>;
  return replayUid ? <Link href={paths.replay(replayUid)}>{scoreInWords(tally)}</Link> : scoreInWords(tally);
}
