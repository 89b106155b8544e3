import { Link } from "wouter";
import { graphql, type ResultOf } from "../../api/graphql";
import type { Pages } from "../../api/reading";
import { paths } from "../../paths";
import { Paged } from "../../ui/Loaded";
import { Status } from "../../ui/Status";
import { Table, type Column } from "../../ui/Table";

export const RUN_REPLAYS = graphql(`
  fragment RunReplaysParts on ReplayConnection {
    nodes {
      uid
      sideUid
      repeat
      status
      reason
      test {
        name
      }
    }
    pageInfo {
      hasNextPage
      endCursor
    }
    totalCount
  }
`);

type Replay = ResultOf<typeof RUN_REPLAYS>["nodes"][number];

export function RunReplays(props: { pages: Pages<Replay>; of?: string; side?: Column<Replay> | false }) {
  return (
    <Paged pages={props.pages} empty={<p className="muted">Nothing has been replayed.</p>}>
      {(replays) => (
        <Table
          label="Replays"
          rows={replays}
          rowKey={(replay) => replay.uid}
          columns={[
            {
              head: props.of ?? "Test",
              cell: (replay) => (
                <>
                  <Link href={paths.replay(replay.uid)}>{replay.test.name}</Link>
                  {replay.repeat > 1 && <small className="nowrap"> replay {replay.repeat}</small>}
                </>
              ),
            },
            props.side ?? false,
            { head: "Ending", cell: (replay) => <Status value={replay.status} /> },
            replays.some(({ reason }) => reason) && {
              head: "Why",
              cell: (replay) => replay.reason && <span className="clamp">{replay.reason}</span>,
            },
          ]}
        />
      )}
    </Paged>
  );
}
