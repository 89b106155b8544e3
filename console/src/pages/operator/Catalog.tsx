import { act } from "../../api/client";
import { graphql, type ResultOf } from "../../api/graphql";
import { usePages } from "../../api/reading";
import { ActionButton, FormDialog } from "../../ui/actions";
import { Empty, Paged } from "../../ui/Loaded";
import { Page } from "../../ui/Page";
import { Badge } from "../../ui/Status";
import { Table } from "../../ui/Table";
import { ADD_MODEL, AddModel } from "./AddModel";
import { Listed } from "./Listed";
import { LIST_PRICE, ListPrice, Prices } from "./Prices";
import { Roles } from "./Roles";

const MODELS = graphql(
  `
    query Catalog($after: String) {
      models(after: $after) {
        nodes {
          uid
          name
          servedAs
          probedAt
          operatorServed
          provider {
            name
            isOn
          }
          listPrice {
            ...ListPriceParts
          }
          priceHistory {
            ...ListPriceParts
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
  [LIST_PRICE],
);
const SERVE = graphql(`
  mutation SetModelServed($name: String!, $isServed: Boolean!) {
    setModelServed(name: $name, isServed: $isServed) {
      __typename
    }
  }
`);
const REMOVE = graphql(`
  mutation RemoveModel($name: String!) {
    removeModel(name: $name) {
      __typename
    }
  }
`);

type Model = ResultOf<typeof MODELS>["models"]["nodes"][number];

export function Catalog() {
  const models = usePages(MODELS, {}, (result) => result.models);
  return (
    <Page
      title="Catalog"
      about="The models that every workspace can run agents on and check."
      actions={<AddModel />}
    >
      <Paged
        pages={models}
        empty={<Empty title="The catalog is empty">Add a model. No check can run without one.</Empty>}
      >
        {(rows) => (
          <Table
            label="Catalog"
            rows={rows}
            rowKey={(model) => model.uid}
            columns={[
              { head: "Model", cell: (model) => <Name model={model} /> },
              {
                head: "List price per million tokens",
                cell: (model) => <ListPrice price={model.listPrice} />,
              },
              {
                head: "Tool probe",
                cell: (model) =>
                  model.probedAt ? <Badge tone="good">Passed</Badge> : <Badge>Skipped</Badge>,
              },
              { head: "Actions", kind: "actions", cell: (model) => <Manage model={model} /> },
            ]}
          />
        )}
      </Paged>
      <Roles />
      <Listed />
    </Page>
  );
}

function Name({ model: { name, servedAs, provider, operatorServed } }: { model: Model }) {
  return (
    <>
      <p>
        <span className="strong">{name}</span> {operatorServed && <Badge>Served to gateways</Badge>}{" "}
        {provider?.isOn === false && <Badge tone="warn">Its provider is off</Badge>}
      </p>
      <small>
        {provider?.name}
        {servedAs !== name && `, as ${servedAs}`}
      </small>
    </>
  );
}

function Manage({ model }: { model: Model }) {
  const { name, operatorServed: isServed } = model;
  const serving = isServed ? "Stop serving" : "Serve";
  return (
    <>
      {!model.probedAt && (
        <ActionButton label="Probe" look="quiet" onClick={() => act(ADD_MODEL, { model: { name } })} />
      )}
      <Prices name={name} history={model.priceHistory} />
      <FormDialog
        label={serving}
        title={`${serving} ${name}?`}
        look="quiet"
        isDangerous={isServed}
        onSubmit={() => act(SERVE, { name, isServed: !isServed })}
      >
        <p>
          {isServed
            ? "Every rollout that has it as its candidate is rolled back, in every workspace."
            : "Workspaces with inference billing can then roll it out. You pay its provider, and bill them by their plan."}
        </p>
      </FormDialog>
      <FormDialog
        label="Remove"
        title={`Remove ${name}?`}
        look="quiet"
        isDangerous
        onSubmit={() => act(REMOVE, { name })}
      >
        <p>No workspace can check it or run an agent on it any more. Past checks keep its name.</p>
        {isServed && <p>Every rollout that has it as its candidate is rolled back.</p>}
      </FormDialog>
    </>
  );
}
