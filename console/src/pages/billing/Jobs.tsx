import { graphql } from "../../api/graphql";
import { usePages } from "../../api/reading";
import { count, words } from "../../ui/format";
import { Empty, Paged } from "../../ui/Loaded";
import { Section } from "../../ui/Page";
import { Badge } from "../../ui/Status";
import { Table } from "../../ui/Table";
import { Time } from "../../ui/Time";

const JOBS = graphql(`
  query Reservations($after: String) {
    usage {
      reservations(first: 10, after: $after) {
        nodes {
          description
          allowance
          reserved
          used
          interrupted
          givenBack
          createdAt
          closedAt
        }
        pageInfo {
          hasNextPage
          endCursor
        }
      }
    }
  }
`);

export function Jobs() {
  const jobs = usePages(JOBS, {}, (result) => result.usage.reservations, { every: 10_000 });
  return (
    <Section
      title="Where the allowances went"
      about="A job reserves the most that it could need, and gives the rest back when it ends."
    >
      <Paged
        pages={jobs}
        empty={<Empty title="No job has run this month">Start a check from an agent's Models.</Empty>}
      >
        {(rows) => (
          <Table
            label="Jobs"
            rows={rows}
            rowKey={(_, at) => at}
            columns={[
              {
                head: "Job",
                cell: (job) => (
                  <>
                    {job.description} {!job.closedAt && <Badge tone="busy">Running</Badge>}
                  </>
                ),
              },
              { head: "Started", cell: (job) => <Time at={job.createdAt} /> },
              { head: "Allowance", cell: (job) => words(job.allowance) },
              { head: "Reserved", kind: "number", cell: (job) => count(job.reserved) },
              {
                head: "Used",
                kind: "number",
                cell: (job) => (
                  <>
                    {count(job.used)}{" "}
                    {job.interrupted > 0 && <small>({count(job.interrupted)} interrupted)</small>}
                  </>
                ),
              },
              {
                head: "Given back",
                kind: "number",
                cell: (job) => (job.closedAt ? count(job.givenBack) : "–"),
              },
            ]}
          />
        )}
      </Paged>
    </Section>
  );
}
