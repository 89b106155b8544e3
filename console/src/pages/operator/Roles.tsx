import { act } from "../../api/client";
import { graphql } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { useModels } from "../../shell/models";
import { FormDialog } from "../../ui/actions";
import { Select } from "../../ui/fields";
import { useHold } from "../../ui/Form";
import { words } from "../../ui/format";
import { Loaded } from "../../ui/Loaded";
import { Notice } from "../../ui/Notice";
import { Section } from "../../ui/Page";
import { Badge } from "../../ui/Status";
import { Table } from "../../ui/Table";

const CHOSEN = graphql(`
  query ModelRoles {
    modelRoles {
      judge
      simulator
      verifier
    }
  }
`);
const SET = graphql(`
  mutation SetModelRole($role: ModelRole!, $model: String) {
    setModelRole(role: $role, model: $model) {
      __typename
    }
  }
`);

const ROLES = [
  {
    role: "JUDGE",
    name: "judge",
    work: "Reads production conversations, writes patches, and fills a role that has no model.",
  },
  { role: "SIMULATOR", name: "simulator", work: "Plays customers and tools in replays." },
  { role: "VERIFIER", name: "verifier", work: "Rules on tests' rubrics." },
] as const;

export function Roles() {
  const read = useRead(CHOSEN, {});
  const models = useModels().data;
  return (
    <Section title="Roles" about="The models that do Duet's own work for every workspace, at your expense.">
      <Loaded read={read}>
        {({ modelRoles }) => (
          <Table
            label="Roles"
            rows={ROLES}
            rowKey={({ role }) => role}
            columns={[
              {
                head: "Role",
                cell: ({ role, work }) => (
                  <>
                    <p className="strong">{words(role)}</p>
                    <small>{work}</small>
                  </>
                ),
              },
              {
                head: "Model",
                cell: ({ name }) => {
                  const model = modelRoles[name];
                  if (!model) return <Badge tone="warn">None chosen</Badge>;
                  return (
                    <>
                      {model}{" "}
                      {models?.every((each) => each.name !== model) && (
                        <Badge tone="bad">Not in the catalog</Badge>
                      )}
                    </>
                  );
                },
              },
              {
                head: "Actions",
                kind: "actions",
                cell: ({ role, name }) => (
                  <FormDialog
                    label="Choose"
                    title={`Choose the ${name}`}
                    submit="Save"
                    look="quiet"
                    onSubmit={(values) => act(SET, { role, model: values.optional("model") })}
                  >
                    <ModelField chosen={modelRoles[name]} isJudge={role === "JUDGE"} />
                  </FormDialog>
                ),
              },
            ]}
          />
        )}
      </Loaded>
    </Section>
  );
}

function ModelField({ chosen, isJudge }: { chosen: string | null; isJudge: boolean }) {
  const models = useModels();
  useHold(!models.data);
  return (
    <Loaded read={models}>
      {(all) => (
        <>
          <Select
            label="Model"
            name="model"
            defaultValue={chosen ?? ""}
            choices={[["", "The default"], ...all.map(({ name }) => name)]}
            hint={`The default is the model named in the server's environment, or else ${isJudge ? "none" : "the judge"}.`}
          />
          {isJudge && (
            <Notice tone="warn">
              A judge reads every conversation that ends from now on, in every workspace, as far as its plan
              allows.
            </Notice>
          )}
        </>
      )}
    </Loaded>
  );
}
