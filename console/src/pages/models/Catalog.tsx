import { Link } from "wouter";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { useViewer } from "../../shell/viewer";
import { count, exactDollars } from "../../ui/format";
import { Empty, Paged } from "../../ui/Loaded";
import { Section } from "../../ui/Page";
import { Badge } from "../../ui/Status";
import { Table, type Column } from "../../ui/Table";
import { StartCheck } from "../checks/StartCheck";
import { useCatalog, type CatalogModel } from "./catalogModels";
import { CheckSeveral } from "./CheckSeveral";
import { Listed } from "./Listed";
import { ModelsPage } from "./ModelsPage";
import { Obstacle } from "./Warnings";

export function CatalogTab() {
  return (
    <ModelsPage>
      <Obstacle />
      <Catalog />
      <Listed />
    </ModelsPage>
  );
}

export function Catalog() {
  const { isOperator } = useViewer();
  const empty = (
    <Empty title="The catalog is empty">
      {isOperator ? <Link href={paths.catalog}>Add a model</Link> : "Ask the operator to add a model."}
    </Empty>
  );
  return (
    <Section title="Catalog" about="List prices are for a million tokens." actions={<CheckSeveral />}>
      <Paged pages={useCatalog()} empty={empty}>
        {(models) => (
          <Table
            label="Catalog"
            rows={models}
            rowKey={(model) => model.name}
            columns={[
              { head: "Model", cell: (model) => <Named model={model} /> },
              rate("Input", "input"),
              rate("Cached input", "cachedInput"),
              rate("Output", "output"),
              {
                head: "Actions",
                kind: "actions",
                cell: (model) => <StartCheck model={model.name} look="quiet" />,
              },
            ]}
          />
        )}
      </Paged>
    </Section>
  );
}

function Named({ model }: { model: CatalogModel }) {
  const higher = model.listPrice?.tiers[1];
  return (
    <>
      {model.name} {model.name === useAgent().liveConfiguration?.model && <Badge>Live</Badge>}
      {higher && <p className="muted">Other rates above {count(higher.aboveInputTokens)} input tokens</p>}
    </>
  );
}

function rate(head: string, field: "input" | "cachedInput" | "output"): Column<CatalogModel> {
  return {
    head,
    kind: "number",
    cell: (model) => {
      const base = model.listPrice?.tiers[0];
      return base?.[field] === null ? "As input" : exactDollars(base?.[field]);
    },
  };
}
