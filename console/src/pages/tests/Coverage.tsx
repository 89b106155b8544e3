import { graphql, type ResultOf } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { useAgent } from "../../shell/AgentFrame";
import { Stat, Stats } from "../../ui/Figures";
import { count, plural } from "../../ui/format";
import { Loaded } from "../../ui/Loaded";
import { Badge } from "../../ui/Status";
import { Table } from "../../ui/Table";

const COVERED = graphql(`
  fragment CoveredParts on Covered {
    name
    conversations
    tests
    uncheckedArguments
  }
`);
const COVERAGE = graphql(
  `
    query TestsCoverage($agent: String!) {
      agent(agent: $agent) {
        coverage {
          tests
          imitating
          conversations
          covered
          unclassified
          tools {
            ...CoveredParts
          }
          intents {
            ...CoveredParts
          }
        }
      }
    }
  `,
  [COVERED],
);

type Covered = ResultOf<typeof COVERED>;

export function Coverage() {
  return (
    <Loaded read={useRead(COVERAGE, { agent: useAgent().uid })}>
      {({ agent: { coverage } }) => {
        const { conversations, covered, unclassified, tools, intents, imitating } = coverage;
        return (
          <div className="stack">
            <Stats>
              <Stat
                label="Traffic covered"
                // Rounded down, so that 100% means all.
                value={conversations ? `${Math.floor((100 * covered) / conversations)}%` : "Unknown"}
                note={
                  conversations
                    ? `${count(covered)} of the latest ${plural(conversations, "conversation")}`
                    : "There is no traffic yet"
                }
              />
              <Tested label="Tools tested" all={tools} />
              <Tested label="Intents tested" all={intents} />
            </Stats>
            {imitating > 0 && (
              <p className="muted">
                {count(imitating)} of {plural(coverage.tests, "test")} can show only that a candidate does as
                live did, and not that live was right.
              </p>
            )}
            {tools.length + intents.length > 0 && (
              <details>
                <summary>Coverage by tool and intent</summary>
                <div className="stack">
                  <div className="columns">
                    <Each head="Tool" rows={tools} />
                    <Each head="Intent" rows={intents} />
                  </div>
                  {unclassified > 0 && (
                    <p className="muted">
                      Counted as untested, for want of a tool or an intent:{" "}
                      {plural(unclassified, "conversation")}.
                    </p>
                  )}
                </div>
              </details>
            )}
          </div>
        );
      }}
    </Loaded>
  );
}

function Tested({ label, all }: { label: string; all: Covered[] }) {
  if (!all.length) return null;
  const untested = all.filter(({ tests }) => !tests).map(({ name }) => name);
  return (
    <Stat
      label={label}
      value={`${count(all.length - untested.length)} of ${count(all.length)}`}
      note={untested.length > 0 && <span className="clamp">Untested: {untested.join(", ")}</span>}
    />
  );
}

function Each({ head, rows }: { head: string; rows: Covered[] }) {
  if (!rows.length) return null;
  return (
    <Table
      label={`${head}s`}
      rows={rows}
      rowKey={({ name }) => name}
      columns={[
        {
          head,
          cell: ({ name, uncheckedArguments }) => (
            <div className="stack tight">
              {name}
              {uncheckedArguments.length > 0 && (
                <small>Arguments that no test checks: {uncheckedArguments.join(", ")}</small>
              )}
            </div>
          ),
        },
        { head: "Conversations", kind: "number", cell: ({ conversations }) => count(conversations) },
        {
          head: "Tests",
          kind: "number",
          cell: ({ tests }) => (tests ? count(tests) : <Badge tone="warn">Untested</Badge>),
        },
      ]}
    />
  );
}
