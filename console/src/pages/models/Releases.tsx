import { Link } from "wouter";
import { graphql, type ResultOf } from "../../api/graphql";
import { usePages } from "../../api/reading";
import { Verdict, VERDICT } from "../../jobs/Verdict";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { Empty, Paged } from "../../ui/Loaded";
import { Prose } from "../../ui/Notice";
import { Section } from "../../ui/Page";
import { Status } from "../../ui/Status";
import { Table } from "../../ui/Table";
import { Time } from "../../ui/Time";
import { StartCheck } from "../checks/StartCheck";
import { ModelsPage } from "./ModelsPage";
import { Obstacle, Shutdowns } from "./Warnings";
import { Watch } from "./Watch";

const RELEASES = graphql(
  `
    query AgentReleases($agent: String!, $after: String) {
      releaseChecks(agent: $agent, after: $after) {
        nodes {
          uid
          createdAt
          status
          reason
          model {
            name
            removedAt
          }
          check {
            ...VerdictParts
          }
        }
        pageInfo {
          hasNextPage
          endCursor
        }
        totalCount
      }
    }
  `,
  [VERDICT],
);

type Release = ResultOf<typeof RELEASES>["releaseChecks"]["nodes"][number];

export function Releases() {
  return (
    <ModelsPage>
      <Shutdowns />
      {useAgent().kind === "ENDPOINT" ? (
        <Obstacle />
      ) : (
        <>
          <Watch />
          <Released />
        </>
      )}
    </ModelsPage>
  );
}

function Released() {
  const pages = usePages(RELEASES, { agent: useAgent().uid }, (result) => result.releaseChecks, {
    every: 5000,
  });
  const empty = (
    <Empty title="No release yet">Models that are added while the watch is on appear here.</Empty>
  );
  return (
    <Section title="Releases" about="The watch does not come back to one that it did not check.">
      <Paged pages={pages} empty={empty}>
        {(releases) => (
          <Table
            label="Releases"
            rows={releases}
            rowKey={(release) => release.uid}
            columns={[
              {
                head: "Model",
                cell: ({ model, check }) =>
                  check ? <Link href={paths.check(check.uid)}>{model.name}</Link> : model.name,
              },
              { head: "Released", cell: (release) => <Time at={release.createdAt} /> },
              { head: "Result", cell: (release) => <Result release={release} /> },
              {
                head: "Actions",
                kind: "actions",
                cell: ({ status, model }) =>
                  status === "NOT_CHECKED" &&
                  !model.removedAt && <StartCheck model={model.name} look="quiet" />,
              },
            ]}
          />
        )}
      </Paged>
    </Section>
  );
}

function Result({ release: { check, status, reason } }: { release: Release }) {
  if (check) return <Verdict check={check} />;
  return (
    <>
      <Status value={status} />
      <p className="muted">{reason && <Prose text={reason} />}</p>
    </>
  );
}
