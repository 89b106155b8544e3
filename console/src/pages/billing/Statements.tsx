import { Link } from "wouter";
import { graphql } from "../../api/graphql";
import { usePages } from "../../api/reading";
import { paths } from "../../paths";
import { cents, month } from "../../ui/format";
import { Empty, Paged } from "../../ui/Loaded";
import { Section } from "../../ui/Page";
import { Table } from "../../ui/Table";

const STATEMENTS = graphql(`
  query Statements($all: Boolean!, $after: String) {
    statements(allWorkspaces: $all, first: 12, after: $after) {
      nodes {
        uid
        month
        workspace {
          name
        }
        bill {
          metered
          minimum
          due
        }
      }
      pageInfo {
        hasNextPage
        endCursor
      }
      totalCount
    }
  }
`);

/** Not the API's own URLs, which name the server's public address: the browser may be signed in at another. */
export const statementFile = (uid: string, extension: "pdf" | "json") =>
  `/api/statements/${uid}.${extension}`;

export function Statements({ ofAllWorkspaces = false }: { ofAllWorkspaces?: boolean }) {
  const statements = usePages(STATEMENTS, { all: ofAllWorkspaces }, (result) => result.statements);
  return (
    <Section title="Statements">
      <Paged
        pages={statements}
        empty={
          <Empty title="No statements yet">
            A month with inference billing becomes one an hour after it ends.
          </Empty>
        }
      >
        {(rows) => (
          <Table
            label="Statements"
            rows={rows}
            rowKey={(statement) => statement.uid}
            columns={[
              {
                head: "Month",
                cell: (statement) => (
                  <Link href={paths.statement(statement.uid)}>{month(statement.month)}</Link>
                ),
              },
              ofAllWorkspaces && { head: "Workspace", cell: (statement) => statement.workspace.name },
              { head: "Metered", kind: "number", cell: ({ bill }) => cents(bill.metered) },
              { head: "Minimum", kind: "number", cell: ({ bill }) => cents(bill.minimum) },
              {
                head: "Due",
                kind: "number",
                cell: ({ bill }) => <span className="strong">{cents(bill.due)}</span>,
              },
              {
                head: "Files",
                kind: "actions",
                cell: ({ uid }) => (
                  <>
                    <a className="button quiet" href={statementFile(uid, "pdf")} download>
                      PDF
                    </a>
                    <a className="button quiet" href={statementFile(uid, "json")} download>
                      JSON
                    </a>
                  </>
                ),
              },
            ]}
          />
        )}
      </Paged>
    </Section>
  );
}
