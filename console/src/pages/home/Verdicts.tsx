import { Link } from "wouter";
import { graphql, type ResultOf } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { VERDICT, Verdict } from "../../jobs/Verdict";
import { paths } from "../../paths";
import { Loaded } from "../../ui/Loaded";
import { Prose } from "../../ui/Notice";
import { Section } from "../../ui/Page";
import { Badge, Status } from "../../ui/Status";
import { Table } from "../../ui/Table";
import { Time } from "../../ui/Time";
import { OFTEN_MS } from "./pace";

const SHOWN = 8;
const VERDICTS = graphql(
  `
    query HomeVerdicts($first: Int!) {
      checks(first: $first) {
        nodes {
          ...VerdictParts
          createdAt
          changesConfiguration
          agent {
            uid
            name
          }
          candidateModel {
            name
          }
        }
      }
      releaseChecks(first: $first) {
        nodes {
          uid
          createdAt
          status
          reason
          agent {
            uid
            name
          }
          model {
            name
          }
          check {
            uid
          }
        }
      }
    }
  `,
  [VERDICT],
);

/** The checks, and among them the releases that the watch has not checked. */
function rowsOf({ checks, releaseChecks }: ResultOf<typeof VERDICTS>) {
  const watched = new Set(releaseChecks.nodes.map((release) => release.check?.uid));
  const checked = checks.nodes.map((check) => ({
    ...check,
    model: (
      <>
        <Link href={paths.check(check.uid)}>{check.candidateModel?.name ?? "Check"}</Link>
        {check.changesConfiguration && <small> with another configuration</small>}
      </>
    ),
    isRelease: watched.has(check.uid),
    result: <Verdict check={check} />,
  }));
  const unchecked = releaseChecks.nodes
    .filter((release) => !release.check)
    .map((release) => ({
      ...release,
      model: release.model.name,
      isRelease: true,
      result: (
        <>
          <Status value={release.status} />
          {release.reason && (
            <p>
              <small>
                <Prose text={release.reason} />
              </small>
            </p>
          )}
        </>
      ),
    }));
  return [...checked, ...unchecked]
    .toSorted((a, b) => Date.parse(b.createdAt) - Date.parse(a.createdAt))
    .slice(0, SHOWN);
}

export function Verdicts() {
  return (
    <Section title="Latest verdicts">
      <Loaded read={useRead(VERDICTS, { first: SHOWN }, { every: OFTEN_MS })}>
        {(found) => {
          const rows = rowsOf(found);
          if (!rows.length)
            return <p className="card muted">No model has been checked yet. Start in an agent's Models.</p>;
          return (
            <Table
              label="Latest verdicts"
              rows={rows}
              rowKey={(row) => row.uid}
              columns={[
                {
                  head: "Candidate",
                  cell: (row) => (
                    <>
                      {row.model} {row.isRelease && <Badge>Release watch</Badge>}
                    </>
                  ),
                },
                {
                  head: "Agent",
                  cell: ({ agent }) => <Link href={paths.models(agent.uid)}>{agent.name}</Link>,
                },
                { head: "Verdict", cell: (row) => row.result },
                { head: "Started", cell: (row) => <Time at={row.createdAt} /> },
              ]}
            />
          );
        }}
      </Loaded>
    </Section>
  );
}
