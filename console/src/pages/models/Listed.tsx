import { Link } from "wouter";
import { graphql } from "../../api/graphql";
import { usePages } from "../../api/reading";
import { paths } from "../../paths";
import { useViewer } from "../../shell/viewer";
import { day, exactDollars } from "../../ui/format";
import { Empty, Paged } from "../../ui/Loaded";
import { Section } from "../../ui/Page";
import { Badge } from "../../ui/Status";
import { Table } from "../../ui/Table";

const LISTED = graphql(`
  query ModelsNotInCatalog($after: String) {
    listedModels(first: 20, after: $after) {
      nodes {
        uid
        name
        providerName
        firstSeenAt
        shutdownDate
        price {
          input
          output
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

export function Listed() {
  const { isOperator } = useViewer();
  return (
    <Section
      title="Not in the catalog yet"
      about="Providers list these. They cannot be checked until the operator adds them."
      actions={isOperator && <Link href={paths.catalog}>Manage the catalog</Link>}
    >
      <Paged
        pages={usePages(LISTED, {}, (result) => result.listedModels)}
        empty={<Empty title="No other model is listed">Duet reads providers' lists once a day.</Empty>}
      >
        {(models) => (
          <Table
            label="Listed models"
            rows={models}
            rowKey={(model) => model.uid}
            columns={[
              {
                head: "Model",
                cell: ({ name, shutdownDate }) => (
                  <>
                    {name} {shutdownDate && <Badge tone="warn">Shuts down {day(shutdownDate)}</Badge>}
                  </>
                ),
              },
              { head: "Provider", cell: (model) => model.providerName ?? "The operator's" },
              { head: "First seen", cell: (model) => day(model.firstSeenAt) },
              { head: "Input", kind: "number", cell: (model) => exactDollars(model.price?.input) },
              { head: "Output", kind: "number", cell: (model) => exactDollars(model.price?.output) },
            ]}
          />
        )}
      </Paged>
    </Section>
  );
}
