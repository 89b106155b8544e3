import { graphql } from "../../api/graphql";
import { usePages } from "../../api/reading";
import { useAgent } from "../../shell/AgentFrame";
import { Paged } from "../../ui/Loaded";
import { Section } from "../../ui/Page";
import { Badge } from "../../ui/Status";
import { Table } from "../../ui/Table";
import { Time } from "../../ui/Time";
import { GRADER, type Category } from "./category";
import { WriteDraft } from "./DraftActions";
import { GraderRule } from "./Rule";

const VERSIONS = graphql(
  `
    query GraderVersions($agent: String!, $name: String!, $after: String) {
      category(agent: $agent, name: $name) {
        versions(first: 10, after: $after) {
          nodes {
            ...GraderParts
          }
          pageInfo {
            hasNextPage
            endCursor
          }
          totalCount
        }
      }
    }
  `,
  [GRADER],
);

export function Versions({ category }: { category: Category }) {
  const versions = usePages(
    VERSIONS,
    { agent: useAgent().uid, name: category.name },
    (result) => result.category.versions,
  );
  const isInForce = ({ uid }: { uid: string }) => uid === category.published?.uid;
  if (versions.data?.every(isInForce)) return null;
  return (
    <Section title="Versions">
      <Paged pages={versions} empty={null}>
        {(rows) => (
          <Table
            label="Versions"
            rows={rows}
            rowKey={(row) => row.uid}
            columns={[
              {
                head: "Version",
                cell: (row) => (
                  <>
                    Version {row.version} {isInForce(row) && <Badge>In force</Badge>}
                  </>
                ),
              },
              { head: "Passes when", cell: (row) => <GraderRule {...row} /> },
              { head: "Published", cell: (row) => <Time at={row.publishedAt} /> },
              {
                head: "Actions",
                kind: "actions",
                cell: (row) =>
                  !isInForce(row) && (
                    <WriteDraft category={category} from={row} label="Draft from this" look="quiet" />
                  ),
              },
            ]}
          />
        )}
      </Paged>
    </Section>
  );
}
