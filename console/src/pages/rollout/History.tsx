import { useFollow } from "../../api/following";
import { graphql, type ResultOf } from "../../api/graphql";
import { usePages } from "../../api/reading";
import { useAgent } from "../../shell/AgentFrame";
import { words } from "../../ui/format";
import { Paged } from "../../ui/Loaded";
import { Section } from "../../ui/Page";
import { Badge, Status } from "../../ui/Status";
import { Table } from "../../ui/Table";
import { Time } from "../../ui/Time";
import { place } from "./places";

const HISTORY = graphql(`
  query RolloutHistory($agent: String!, $after: String) {
    agent(agent: $agent) {
      rollout {
        history(first: 10, after: $after) {
          nodes {
            uid
            kind
            createdAt
            actor
            reason
            fromStage
            fromShare
            stage
            share
            gates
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
`);
const CHANGES = graphql(`
  subscription RolloutChanges($agent: String!) {
    rolloutChanges(agent: $agent) {
      uid
    }
  }
`);

type Change = NonNullable<ResultOf<typeof HISTORY>["agent"]["rollout"]>["history"]["nodes"][number];

const NONE = { nodes: [] as Change[], pageInfo: { hasNextPage: false, endCursor: null } };

export function History() {
  const agent = useAgent().uid;
  useFollow(CHANGES, { agent });
  const changes = usePages(HISTORY, { agent }, (result) => result.agent.rollout?.history ?? NONE);
  return (
    <Section title="History">
      <Paged pages={changes} empty={<p className="muted">Nothing has changed yet.</p>}>
        {(rows) => (
          <Table
            label="History"
            rows={rows}
            rowKey={(change) => change.uid}
            columns={[
              {
                head: "Change",
                cell: ({ kind }) =>
                  kind === "UPSTREAM_CHANGED" ? <Badge>Model or price set</Badge> : <Status value={kind} />,
              },
              { head: "Stage", cell: describeMove },
              { head: "Reason", cell: (change) => <Reason change={change} /> },
              { head: "By", cell: (change) => change.actor },
              { head: "When", cell: (change) => <Time at={change.createdAt} /> },
            ]}
          />
        )}
      </Paged>
    </Section>
  );
}

function describeMove(change: Change): string {
  const [from, to] = [place({ stage: change.fromStage, share: change.fromShare }), place(change)];
  return from === to ? to : `${from} → ${to}`;
}

function Reason({ change }: { change: Change }) {
  const gates = change.gates as { name: string; reason: string }[];
  return (
    <>
      <p className="said">{change.reason}</p>
      {gates.length > 0 && (
        <details>
          <summary>What the gates showed</summary>
          <ul>
            {gates.map(({ name, reason }) => (
              <li key={name}>
                <span className="strong">{words(name)}.</span> {reason}
              </li>
            ))}
          </ul>
        </details>
      )}
    </>
  );
}
