import { Link } from "wouter";
import { graphql, type ResultOf } from "../../api/graphql";
import { usePages, useRead } from "../../api/reading";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { dollars, plural } from "../../ui/format";
import { Empty, Paged } from "../../ui/Loaded";
import { Page } from "../../ui/Page";
import { Badge } from "../../ui/Status";
import { Table } from "../../ui/Table";
import { Time } from "../../ui/Time";
import { Filters, useWhere, type Where } from "./Filters";
import { Judging } from "./Judging";
import { JudgmentBadge } from "./JudgmentBadge";
import { Sending } from "./Sending";
import { TrafficTabs } from "./TrafficTabs";
import "./traffic.css";

const CONVERSATIONS = graphql(`
  query TrafficConversations($agent: String!, $where: ConversationFilter, $after: String) {
    conversations(agent: $agent, where: $where, first: 25, after: $after) {
      nodes {
        uid
        id
        opening
        startedAt
        turnCount
        textDropped
        cost
        judging
        judgment {
          intent
        }
        issues {
          finding {
            status
          }
        }
        grades {
          name
          isRuled
          holds
        }
        signals {
          name
          isRuled
          holds
        }
        outcomes {
          name
          happened
        }
      }
      pageInfo {
        hasNextPage
        endCursor
      }
    }
  }
`);
const TOTAL = graphql(`
  query TrafficTotal($agent: String!, $where: ConversationFilter) {
    conversations(agent: $agent, where: $where, first: 1) {
      totalCount
    }
  }
`);
const REFRESH_MS = 10_000;

type Row = ResultOf<typeof CONVERSATIONS>["conversations"]["nodes"][number];

export function Traffic() {
  const { uid } = useAgent();
  const where = useWhere();
  const conversations = usePages(CONVERSATIONS, { agent: uid, where }, (result) => result.conversations, {
    every: !where && REFRESH_MS,
  });
  const hasNone = !where && conversations.data?.length === 0;
  return (
    <Page title="Traffic" about="The agent's production conversations, redacted." actions={<TrafficTabs />}>
      {!hasNone && <Judging onProgress={() => where?.search || conversations.refetch()} />}
      <div className="stack">
        {!hasNone && <Filters />}
        <Paged
          pages={conversations}
          empty={
            where ? (
              <Empty title="No conversation matches">Loosen a filter, or clear them.</Empty>
            ) : (
              <Sending />
            )
          }
        >
          {(rows) => (
            <>
              <Total where={where} shown={rows.length} isWhole={!conversations.more} />
              <List rows={rows} />
            </>
          )}
        </Paged>
      </div>
    </Page>
  );
}

/** Counting costs more than a page does, so it is read apart, and never for a search. */
function Total({ where, shown, isWhole }: { where: Where | null; shown: number; isWhole: boolean }) {
  const enabled = !isWhole && !where?.search;
  const counted = useRead(TOTAL, { agent: useAgent().uid, where }, { enabled, every: !where && REFRESH_MS });
  const total = isWhole ? shown : counted.data?.conversations.totalCount;
  return (
    <small>
      {total === undefined ? `More than ${plural(shown, "conversation")}` : plural(total, "conversation")},
      newest first
    </small>
  );
}

function List({ rows }: { rows: Row[] }) {
  const agent = useAgent();
  return (
    <Table
      label="Conversations"
      rows={rows}
      rowKey={(row) => row.uid}
      columns={[
        {
          head: "Conversation",
          cell: (row) => (
            <div className="traffic-opening">
              <Link className="clamp" dir="auto" href={paths.conversation(agent.uid, row.uid)}>
                {row.opening ?? row.id}
              </Link>
              <small className="clamp">
                {[
                  row.opening && row.id,
                  row.judgment?.intent,
                  row.textDropped ? "text no longer kept" : plural(row.turnCount, "turn"),
                ]
                  .filter(Boolean)
                  .join(" · ")}
              </small>
            </div>
          ),
        },
        { head: "Found", cell: (row) => <Found row={row} /> },
        rows.some((row) => row.outcomes.length) && {
          head: "Outcomes",
          cell: (row) =>
            row.outcomes.map((each) => (
              <p key={each.name}>
                {each.name}:&nbsp;{each.happened ? "yes" : "no"}
              </p>
            )),
        },
        { head: "Cost", kind: "number", cell: (row) => dollars(row.cost) },
        { head: "Started", cell: (row) => <Time at={row.startedAt} /> },
      ]}
    />
  );
}

function Found({ row }: { row: Row }) {
  return (
    <div className="row traffic-badges">
      <JudgmentBadge conversation={row} />
      {row.grades.map(
        ({ name, holds }) =>
          holds === false && (
            <Badge key={name} tone="bad">
              Failed {name}
            </Badge>
          ),
      )}
      {row.signals.map(({ name, holds }) => holds && <Badge key={name}>{name}</Badge>)}
      {[...row.grades, ...row.signals].map(
        ({ name, isRuled, holds }, at) =>
          isRuled &&
          holds === null && (
            <Badge key={at} tone="warn">
              No verdict on {name}
            </Badge>
          ),
      )}
    </div>
  );
}
