import { Link } from "wouter";
import { graphql, type ResultOf } from "../../api/graphql";
import { usePages, useRead } from "../../api/reading";
import { paths } from "../../paths";
import { day, words } from "../../ui/format";
import { Loaded, Paged } from "../../ui/Loaded";
import { Notice } from "../../ui/Notice";
import { Section } from "../../ui/Page";
import { Status } from "../../ui/Status";
import { Time } from "../../ui/Time";
import { SELDOM_MS } from "./pace";

const ALERTS = graphql(`
  query HomeAlerts {
    alerts(first: 5) {
      nodes {
        uid
        createdAt
        kind
        title
        status
        agentUid
        subjectUid
      }
    }
  }
`);
const SHUTDOWNS = graphql(`
  query HomeShutdowns($after: String) {
    shutdownWarnings(first: 5, after: $after) {
      nodes {
        model
        shutdownDate
        agent {
          uid
          name
        }
        candidates {
          name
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

function pathOf({ kind, agentUid, subjectUid }: ResultOf<typeof ALERTS>["alerts"]["nodes"][number]): string {
  if (kind === "VERDICT" && subjectUid) return paths.check(subjectUid);
  if (kind === "OUTCOME_GUARD" && subjectUid) return paths.switch(subjectUid);
  if (kind === "SHUTDOWN" && agentUid) return paths.models(agentUid);
  if ((kind === "ROLLBACK" || kind === "STALE_DATA") && agentUid) return paths.rollout(agentUid);
  return paths.alerts;
}

export function Alerts() {
  return (
    <Section title="Alerts" actions={<Link href={paths.alerts}>All alerts</Link>}>
      <Loaded read={useRead(ALERTS, {}, { every: SELDOM_MS })}>
        {({ alerts }) =>
          alerts.nodes.length ? (
            <ul className="home-list">
              {alerts.nodes.map((alert) => (
                <li key={alert.uid}>
                  <Link href={pathOf(alert)}>{alert.title}</Link>
                  <div className="row spread">
                    <small>
                      {words(alert.kind)}, <Time at={alert.createdAt} />
                    </small>
                    {alert.status === "NOT_DELIVERED" && <Status value={alert.status} />}
                  </div>
                </li>
              ))}
              {alerts.nodes.some(({ status }) => status === "NOT_DELIVERED") && (
                <li>
                  <p className="muted">
                    Some reached nobody. <Link href={paths.channels}>Check where alerts go</Link>
                  </p>
                </li>
              )}
            </ul>
          ) : (
            <p className="card muted">
              There have been none. <Link href={paths.channels}>Choose where they go</Link>.
            </p>
          )
        }
      </Loaded>
    </Section>
  );
}

export function Shutdowns() {
  const warnings = usePages(SHUTDOWNS, {}, (result) => result.shutdownWarnings);
  // Most workspaces have none, and a placeholder that came and went would move the whole page.
  if (!warnings.data?.length && !warnings.error) return null;
  return (
    <div className="stack tight">
      <Paged pages={warnings} empty={null}>
        {(rows) =>
          rows.map(({ agent, model, shutdownDate, candidates }) => (
            <Notice key={`${agent.uid} ${model}`} tone="warn">
              <p>
                <span className="strong">
                  {agent.name} runs {model}, whose shutdown date is {day(shutdownDate)}.
                </span>{" "}
                {candidates.length > 0 &&
                  `Worth checking: ${candidates.map((each) => each.name).join(", ")}. `}
                <Link href={paths.models(agent.uid)}>Find a replacement</Link>
              </p>
            </Notice>
          ))
        }
      </Paged>
    </div>
  );
}
