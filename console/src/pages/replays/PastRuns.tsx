import type { ReactNode } from "react";
import { Link } from "wouter";
import { graphql, type ResultOf } from "../../api/graphql";
import type { Pages } from "../../api/reading";
import { Paged } from "../../ui/Loaded";
import { Status } from "../../ui/Status";
import { Table, type Column } from "../../ui/Table";
import { Time } from "../../ui/Time";

export const PAST_RUN = graphql(`
  fragment PastRunParts on Run {
    uid
    status
    startedBy
    createdAt
  }
`);

/** A list has no subscription, and runs also start from the command line. */
export const POLLED = { every: 10_000 };

interface Props<Run> {
  label: string;
  pages: Pages<Run>;
  empty: string;
  path: (uid: string) => string;
  what: Column<Run>;
  /** Of one that finished. */
  result: (run: Run) => ReactNode;
}

export function PastRuns<Run extends Omit<ResultOf<typeof PAST_RUN>, "__typename">>(props: Props<Run>) {
  const { label, pages, empty, path, what, result } = props;
  return (
    <Paged pages={pages} empty={<p className="muted">{empty}</p>}>
      {(runs) => (
        <Table
          label={label}
          rows={runs}
          rowKey={(run) => run.uid}
          columns={[
            { head: what.head, cell: (run) => <Link href={path(run.uid)}>{what.cell(run)}</Link> },
            {
              head: "Result",
              cell: (run) => (run.status === "FINISHED" ? result(run) : <Status value={run.status} />),
            },
            { head: "Started", cell: (run) => <Time at={run.createdAt} /> },
            { head: "By", cell: (run) => run.startedBy },
          ]}
        />
      )}
    </Paged>
  );
}
