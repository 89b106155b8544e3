import { act } from "../../api/client";
import { graphql } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { FormDialog } from "../../ui/actions";
import { Checkbox, Input, Select } from "../../ui/fields";
import { useHold } from "../../ui/Form";
import { Loaded } from "../../ui/Loaded";
import type { Values } from "../../ui/values";
import { useOpen } from "../replays/starting";
import { midnight } from "../traffic/Filters";

const CHOICES = graphql(`
  query DatasetChoices($agent: String!) {
    agent(agent: $agent) {
      graders {
        category
      }
      categories {
        name
      }
      outcomes {
        name
      }
    }
  }
`);
const START = graphql(`
  mutation StartDataset($agent: String!, $selection: DatasetSelectionInput) {
    startDataset(agent: $agent, selection: $selection) {
      ... on Dataset {
        uid
      }
    }
  }
`);

const readSelection = (values: Values) => ({
  since: midnight(values.text("from")),
  until: midnight(values.text("to"), 1),
  model: values.optional("model"),
  passedGraders: values.all("grader"),
  outcomes: values
    .all("outcome")
    .filter(Boolean)
    .map((chosen) => ({ name: chosen.slice(1), happened: chosen.startsWith("+") })),
  labelledGood: values.checked("labelledGood"),
  passedLabels: values.all("label"),
  keepBad: values.checked("keepBad"),
  most: values.number("most"),
  maxTokens: Number(values.text("maxTokens")),
  validationPercent: Number(values.text("validationPercent")),
});

export function BuildDataset() {
  const agent = useAgent().uid;
  const open = useOpen(paths.dataset);
  return (
    <FormDialog
      label="Build a dataset"
      submit="Build"
      look="primary"
      onSubmit={(values) => act(START, { agent, selection: readSelection(values) }).then(open)}
    >
      <p>
        It takes the ended conversations that meet all of this, less duplicates and those that tests were
        built from. It uses no allowance.
      </p>
      <div className="columns narrow">
        <Input label="From" name="from" type="date" />
        <Input label="To" name="to" type="date" />
      </div>
      <Input
        label="Model"
        name="model"
        placeholder="Any"
        hint="It alone answered. Dated snapshots of it count."
      />
      <Conditions />
      <fieldset>
        <legend>Conversations that went badly</legend>
        <Checkbox
          label="Keep them"
          name="keepBad"
          hint="Otherwise, any that a label, a grader, the judge or an outcome found bad is left out."
        />
      </fieldset>
      <div className="columns narrow">
        <Input
          label="Most examples"
          name="most"
          type="number"
          min={1}
          placeholder="All"
          hint="Newest first."
        />
        <Input
          label="Most tokens"
          name="maxTokens"
          type="number"
          min={1}
          required
          defaultValue={32000}
          hint="In one example."
        />
        <Input
          label="Validation (%)"
          name="validationPercent"
          type="number"
          min={0}
          max={50}
          required
          defaultValue={10}
          hint="Never trained on."
        />
      </div>
    </FormDialog>
  );
}

function Conditions() {
  const read = useRead(CHOICES, { agent: useAgent().uid });
  useHold(!read.data);
  return (
    <Loaded read={read}>
      {({ agent: { graders, categories, outcomes } }) => (
        <>
          {graders.length > 0 && (
            <fieldset className="stack tight">
              <legend>Graders that it passed</legend>
              {graders.map(({ category }) => (
                <Checkbox key={category} label={category} name="grader" value={category} />
              ))}
            </fieldset>
          )}
          {outcomes.length > 0 && (
            <fieldset className="stack tight">
              <legend>Outcomes</legend>
              <div className="columns narrow">
                {outcomes.map(({ name }) => (
                  <Select
                    key={name}
                    label={name}
                    name="outcome"
                    choices={[
                      ["", "Either way"],
                      [`+${name}`, "Happened"],
                      [`-${name}`, "Did not happen"],
                    ]}
                  />
                ))}
              </div>
              <small>One that was never reported did not happen.</small>
            </fieldset>
          )}
          <fieldset className="stack tight">
            <legend>Labels from Review</legend>
            <Checkbox label="Good as a whole" name="labelledGood" />
            {categories.map(({ name }) => (
              <Checkbox key={name} label={`Passed in ${name}`} name="label" value={name} />
            ))}
          </fieldset>
        </>
      )}
    </Loaded>
  );
}
