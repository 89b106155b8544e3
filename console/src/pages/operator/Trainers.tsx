import { act } from "../../api/client";
import { graphql } from "../../api/graphql";
import { FormDialog } from "../../ui/actions";
import { TextArea } from "../../ui/fields";
import { Facts } from "../../ui/Figures";
import { Empty, Loaded } from "../../ui/Loaded";
import { Notice, Prose } from "../../ui/Notice";
import { Page } from "../../ui/Page";
import { Badge } from "../../ui/Status";
import { useTrainers, type Trainer } from "../training/trainers";

const SET = graphql(`
  mutation SetTrainer($name: String!, $baseModels: [String!]!) {
    setTrainer(name: $name, baseModels: $baseModels) {
      __typename
    }
  }
`);

export function Trainers() {
  return (
    <Page
      title="Trainers"
      about="An enabled trainer is open to the owners and admins of every workspace, at your expense. Trainings use no allowance."
    >
      <Loaded read={useTrainers()}>
        {({ trainers }) =>
          trainers.length ? (
            <div className="stack">
              {trainers.map((trainer) => (
                <Card key={trainer.name} trainer={trainer} />
              ))}
            </div>
          ) : (
            <Empty title="No trainer is installed">
              Install a plugin that has one, and start Duet again.
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}

function Card({ trainer: { name, description, enabled, baseModels, problem } }: { trainer: Trainer }) {
  const set = (lines: string) =>
    act(SET, {
      name,
      baseModels: lines
        .split("\n")
        .map((line) => line.trim())
        .filter(Boolean),
    });
  return (
    <section className="card stack" aria-label={name}>
      <div className="row">
        <h2>{name}</h2>
        {problem ? (
          <Badge tone="warn">Cannot work here</Badge>
        ) : (
          <Badge tone={enabled ? "good" : "plain"}>{enabled ? "Enabled" : "Off"}</Badge>
        )}
      </div>
      <p>
        <Prose text={description} />
      </p>
      {problem && (
        <Notice tone="warn">
          <p>
            <Prose text={problem} />
          </p>
        </Notice>
      )}
      {enabled && <Facts of={{ "Base models": <span className="said">{baseModels.join("\n")}</span> }} />}
      <div className="row">
        <FormDialog
          label={enabled ? "Change base models" : "Enable"}
          title={enabled ? `Base models of ${name}` : `Enable ${name}`}
          submit={enabled ? "Save" : "Enable"}
          disabled={!!problem}
          onSubmit={(values) => set(values.text("baseModels"))}
        >
          <TextArea
            label="Base models"
            name="baseModels"
            required
            defaultValue={baseModels.join("\n")}
            hint="One a line, as the trainer names them. Workspaces can train these and no others."
          />
        </FormDialog>
        {enabled && (
          <FormDialog label="Disable" title={`Disable ${name}?`} isDangerous onSubmit={() => set("")}>
            <p>No workspace can start a training with it. Those that have begun go on.</p>
          </FormDialog>
        )}
      </div>
    </section>
  );
}
