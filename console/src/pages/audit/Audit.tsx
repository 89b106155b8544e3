import { Link } from "wouter";
import { graphql } from "../../api/graphql";
import { usePages } from "../../api/reading";
import { useAgents } from "../../shell/agents";
import { ForAdmins } from "../../shell/viewer";
import { Empty, Paged } from "../../ui/Loaded";
import { Page } from "../../ui/Page";
import { Table } from "../../ui/Table";
import { Time } from "../../ui/Time";
import { describeAction, describeDetails, pageOf } from "./wording";

const LOG = graphql(`
  query AuditLog($after: String) {
    auditLog(after: $after) {
      nodes {
        uid
        createdAt
        actor
        action
        subjectUid
        details
      }
      pageInfo {
        hasNextPage
        endCursor
      }
    }
  }
`);

export function Audit() {
  return (
    <Page title="Audit log" about="Who changed what in this workspace, newest first.">
      <ForAdmins>
        <Entries />
      </ForAdmins>
    </Page>
  );
}

function Entries() {
  const log = usePages(LOG, {}, (result) => result.auditLog);
  const names = new Map(useAgents().data?.map(({ uid, name }) => [uid, name]));
  return (
    <Paged
      pages={log}
      empty={<Empty title="Nothing has changed yet">Each change will be listed here.</Empty>}
    >
      {(rows) => (
        <Table
          label="Audit log"
          rows={rows}
          rowKey={(entry) => entry.uid}
          columns={[
            {
              head: "What",
              cell: ({ action, subjectUid }) => {
                const page = pageOf(action, subjectUid);
                const said = describeAction(action);
                return page ? <Link href={page}>{said}</Link> : <span className="strong">{said}</span>;
              },
            },
            {
              head: "Details",
              cell: (entry) =>
                describeDetails(entry.details, names).map(([name, value], at) => (
                  <span key={name} className="said">
                    <span className="muted">
                      {at > 0 && " · "}
                      {name}:
                    </span>
                    &nbsp;{value}
                  </span>
                )),
            },
            { head: "Who", cell: (entry) => entry.actor },
            { head: "When", cell: (entry) => <Time at={entry.createdAt} /> },
          ]}
        />
      )}
    </Paged>
  );
}
