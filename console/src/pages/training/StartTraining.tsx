import { useState } from "react";
import { act } from "../../api/client";
import { graphql, type VariablesOf } from "../../api/graphql";
import { usePreview } from "../../api/reading";
import { paths } from "../../paths";
import { FormDialog } from "../../ui/actions";
import { Checkbox, Input, Select } from "../../ui/fields";
import { useHold } from "../../ui/Form";
import { Loaded } from "../../ui/Loaded";
import { Notice, Prose } from "../../ui/Notice";
import { Values } from "../../ui/values";
import { useOpen } from "../replays/starting";
import { isUsable, useTrainers, type Trainer } from "./trainers";

const PREVIEW = graphql(`
  query TrainingPreview($training: TrainingInput!) {
    trainingPreview(training: $training) {
      ... on TrainingPreview {
        notes
      }
    }
  }
`);
const START = graphql(`
  mutation StartTraining($training: TrainingInput!) {
    startTraining(training: $training) {
      ... on Training {
        uid
      }
    }
  }
`);

const readOptions = (values: Values) => ({
  epochs: values.number("epochs"),
  learningRate: values.number("learningRate"),
  batchSize: values.number("batchSize"),
  rank: values.number("rank"),
  maxTokens: values.number("maxTokens"),
  skipLong: values.checked("skipLong"),
});

export function StartTraining({ dataset, number }: { dataset: string; number: number }) {
  const open = useOpen(paths.training);
  const trainers = useTrainers().data?.trainers;
  function start(values: Values) {
    const chosen = { trainer: values.text("trainer"), baseModel: values.text("baseModel") };
    return act(START, { training: { dataset, ...chosen, ...readOptions(values) } }).then(open);
  }
  return (
    <FormDialog
      label="Train"
      title={`Train on dataset ${number}`}
      submit="Start training"
      look="primary"
      needs="ADMIN"
      disabled={trainers && !trainers.some(isUsable)}
      onSubmit={start}
    >
      <Choices dataset={dataset} />
    </FormDialog>
  );
}

function Choices({ dataset }: { dataset: string }) {
  const read = useTrainers();
  useHold(!read.data);
  return (
    <Loaded read={read}>
      {({ trainers }) => <Terms dataset={dataset} trainers={trainers.filter(isUsable)} />}
    </Loaded>
  );
}

function Terms({ dataset, trainers }: { dataset: string; trainers: Trainer[] }) {
  const [name, setName] = useState("");
  const [base, setBase] = useState("");
  const [options, setOptions] = useState({});
  const trainer = trainers.find((each) => each.name === name) ?? trainers[0];
  const baseModels = trainer?.baseModels ?? [];
  const baseModel = baseModels.includes(base) ? base : baseModels[0];
  const whole = { type: "number", min: 1 };
  return (
    <>
      <Select
        label="Trainer"
        name="trainer"
        choices={trainers.map((each) => each.name)}
        value={trainer?.name}
        hint={trainer && <Prose text={trainer.description} />}
        onChange={(event) => setName(event.target.value)}
      />
      <Select
        label="Base model"
        name="baseModel"
        choices={baseModels}
        value={baseModel}
        onChange={(event) => setBase(event.target.value)}
      />
      <details>
        <summary>Options</summary>
        <fieldset
          className="stack"
          onChange={({ currentTarget: { form } }) =>
            form && setOptions(readOptions(new Values(new FormData(form))))
          }
        >
          <small>What you leave empty is the trainer's to choose.</small>
          <div className="columns narrow">
            <Input label="Epochs" name="epochs" {...whole} />
            <Input label="Learning rate" name="learningRate" type="number" min={0} step="any" />
            <Input label="Batch size" name="batchSize" {...whole} />
            <Input label="LoRA rank" name="rank" {...whole} />
            <Input label="Most tokens" name="maxTokens" {...whole} hint="In one example." />
          </div>
          <Checkbox
            label="Leave out longer examples"
            name="skipLong"
            hint="Otherwise, one that is too long fails the training. None is ever cut short."
          />
        </fieldset>
      </details>
      <Outlook training={{ dataset, trainer: trainer?.name, baseModel, ...options }} />
    </>
  );
}

function Outlook(variables: VariablesOf<typeof PREVIEW>) {
  const read = usePreview(PREVIEW, variables);
  useHold(!read.data || !!read.error);
  return (
    <Loaded read={read}>
      {({ notes }) => (
        <div className="stack" aria-live="polite">
          {notes.length > 0 && (
            <Notice tone="warn">
              {notes.map((note) => (
                <p key={note}>
                  <Prose text={note} />
                </p>
              ))}
            </Notice>
          )}
          <p className="muted">It uses no allowance.</p>
        </div>
      )}
    </Loaded>
  );
}
