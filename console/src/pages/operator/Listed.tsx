import { Link } from "wouter";
import { graphql } from "../../api/graphql";
import { usePages } from "../../api/reading";
import { paths } from "../../paths";
import { day, exactDollars } from "../../ui/format";
import { Empty, Paged } from "../../ui/Loaded";
import { Section } from "../../ui/Page";
import { Badge } from "../../ui/Status";
import { Table } from "../../ui/Table";
import { AddModel } from "./AddModel";
import { Refresh } from "./Refresh";

const LISTED = graphql(`
  query OperatorListedModels($after: String) {
    listedModels(first: 20, after: $after) {
      nodes {
        uid
        name
        firstSeenAt
        shutdownDate
        providerName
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
  const listed = usePages(LISTED, {}, (result) => result.listedModels);
  return (
    <Section
      title="Listed, but not added"
      about="Providers offer these. Nobody can check one until you add it."
      actions={<Refresh />}
    >
      <Paged
        pages={listed}
        empty={
          <Empty title="Nothing new is listed">
            <p>
              Duet reads the list of each <Link href={paths.providers}>provider</Link> that is on, daily.
            </p>
          </Empty>
        }
      >
        {(rows) => (
          <Table
            label="Listed models"
            rows={rows}
            rowKey={(model) => model.uid}
            columns={[
              {
                head: "Model",
                cell: ({ name, shutdownDate }) => (
                  <>
                    <span className="strong">{name}</span>{" "}
                    {shutdownDate && <Badge tone="warn">Shuts down {day(shutdownDate)}</Badge>}
                  </>
                ),
              },
              { head: "Provider", cell: (model) => model.providerName },
              {
                head: "Per million tokens",
                cell: ({ price }) =>
                  price
                    ? `${exactDollars(price.input)} in, ${exactDollars(price.output)} out`
                    : "Not on the list",
              },
              { head: "First seen", cell: (model) => day(model.firstSeenAt) },
              { head: "Actions", kind: "actions", cell: (model) => <AddModel listed={model} /> },
            ]}
          />
        )}
      </Paged>
    </Section>
  );
}
