import { Link } from "wouter";
import { graphql } from "../../api/graphql";
import { usePages, useRead } from "../../api/reading";
import { paths } from "../../paths";
import { words } from "../../ui/format";
import { Paged } from "../../ui/Loaded";
import { Section } from "../../ui/Page";
import { Badge } from "../../ui/Status";
import { Time } from "../../ui/Time";
import { place } from "../rollout/places";
import { SELDOM_MS } from "./pace";

const ROLLOUTS = graphql(`
  query HomeRollouts($after: String) {
    agents(first: 200, after: $after) {
      nodes {
        uid
        name
        rollout {
          stage
          share
          windowStartedAt
          incumbent {
            model
          }
          candidate {
            model
          }
        }
      }
      pageInfo {
        hasNextPage
        endCursor
      }
    }
  }
`);
const GATES = graphql(`
  query HomeGates($agent: String!) {
    rolloutStatus(agent: $agent) {
      stale
      gates {
        name
        status
      }
    }
  }
`);

export function Rollouts() {
  const rollouts = usePages(
    ROLLOUTS,
    {},
    ({ agents }) => ({
      ...agents,
      nodes: agents.nodes.flatMap(({ uid, name, rollout }) =>
        rollout?.candidate ? [{ uid, name, ...rollout }] : [],
      ),
    }),
    { every: SELDOM_MS },
  );
  return (
    <Section title="Rollouts">
      <Paged
        pages={rollouts}
        empty={<p className="card muted">None is under way. Start one in an agent's Rollout.</p>}
      >
        {(rows) => (
          <ul className="home-list">
            {rows
              .toSorted((a, b) => Date.parse(b.windowStartedAt) - Date.parse(a.windowStartedAt))
              .map((rollout) => (
                <li key={rollout.uid}>
                  <div className="row spread">
                    <Link href={paths.rollout(rollout.uid)}>{rollout.name}</Link>
                    <span className={rollout.stage === "PASSTHROUGH" ? "badge plain" : "badge accent"}>
                      {place(rollout)}
                    </span>
                  </div>
                  <small>
                    {rollout.candidate?.model} in place of {rollout.incumbent?.model ?? "no current model"},
                    since <Time at={rollout.windowStartedAt} />
                  </small>
                  {(rollout.stage === "SHADOW" || rollout.stage === "SPLIT") && (
                    <div>
                      <Gates agent={rollout.uid} />
                    </div>
                  )}
                </li>
              ))}
          </ul>
        )}
      </Paged>
    </Section>
  );
}

function Gates({ agent }: { agent: string }) {
  const { data, error } = useRead(GATES, { agent }, { every: SELDOM_MS });
  if (error) return <Badge tone="warn">Its gates could not be read</Badge>;
  if (!data?.rolloutStatus.gates.length) return null;
  const { gates, stale } = data.rolloutStatus;
  const failing = gates
    .filter(({ status }) => status === "FAIL")
    .map(({ name }) => words(name).toLowerCase());
  if (failing.length) return <Badge tone="bad">Failing: {failing.join(", ")}</Badge>;
  if (stale) return <Badge tone="warn">Its figures are stale</Badge>;
  const passing = gates.filter(({ status }) => status === "PASS").length;
  return (
    <Badge tone={passing === gates.length ? "good" : "plain"}>
      {passing} of {gates.length} gates pass{passing < gates.length && " so far"}
    </Badge>
  );
}
