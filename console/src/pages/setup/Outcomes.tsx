import { useState } from "react";
import { act } from "../../api/client";
import { graphql, type ResultOf } from "../../api/graphql";
import { invalid } from "../../api/refusals";
import { useAgent } from "../../shell/AgentFrame";
import { FormDialog } from "../../ui/actions";
import { Checkbox, Input, Select, TextArea } from "../../ui/fields";
import { exactDollars, words } from "../../ui/format";
import { Section } from "../../ui/Page";
import { Badge } from "../../ui/Status";
import { Table } from "../../ui/Table";
import type { Values } from "../../ui/values";

export const OUTCOMES = graphql(`
  fragment OutcomesParts on Agent {
    outcomes {
      name
      polarity
      primary
      value
    }
    outcomeMappings {
      outcome
      field
      equals
      atLeast
      atMost
      asAmount
    }
  }
`);
const DECLARE = graphql(`
  mutation DeclareOutcome($agent: String!, $outcome: JSON!) {
    declareOutcome(agent: $agent, outcome: $outcome) {
      __typename
    }
  }
`);
const MAP = graphql(`
  mutation MapOutcome($agent: String!, $outcome: String!, $rule: OutcomeRuleInput) {
    mapOutcome(agent: $agent, outcome: $outcome, rule: $rule) {
      __typename
    }
  }
`);

type Saved = ResultOf<typeof OUTCOMES>;
type Outcome = Saved["outcomes"][number];
type Mapping = Saved["outcomeMappings"][number];

const READINGS = [
  ["yes", "When a field is a yes"],
  ["equals", "When a field has one of some values"],
  ["between", "When a field's number is within bounds"],
  ["amount", "As a field's amount in dollars"],
  ["none", "Only when the conversation reports it"],
] as const;

export function Outcomes({ agent: { outcomes, outcomeMappings } }: { agent: Saved }) {
  const mappingOf = (name: string) => outcomeMappings.find(({ outcome }) => outcome === name);
  return (
    <Section
      title="Outcomes"
      about="What a conversation can achieve. Coverage tests, rollouts and savings go by them. To remove one, apply an agent file whose outcomes leave it out."
      actions={<Declare others={outcomes} />}
    >
      {outcomes.length ? (
        <Table
          label="Outcomes"
          rows={outcomes}
          rowKey={({ name }) => name}
          columns={[
            {
              head: "Outcome",
              cell: ({ name, primary }) => (
                <>
                  {name} {primary && <Badge>Primary</Badge>}
                </>
              ),
            },
            { head: "Counts as", cell: ({ polarity }) => words(polarity) },
            {
              head: "Value",
              kind: "number",
              cell: ({ value }) => (value === null ? "Not set" : exactDollars(value)),
            },
            { head: "Read from", cell: ({ name }) => <Source mapping={mappingOf(name)} /> },
            {
              head: "Actions",
              kind: "actions",
              cell: (outcome) => (
                <>
                  <Declare outcome={outcome} />
                  <MapOutcome name={outcome.name} mapping={mappingOf(outcome.name)} />
                </>
              ),
            },
          ]}
        />
      ) : (
        <p className="muted">
          None is declared. Begin with the one that matters most, such as resolved or booked.
        </p>
      )}
    </Section>
  );
}

function Source({ mapping }: { mapping?: Mapping }) {
  if (!mapping) return "The conversation's own report";
  const { field, equals, atLeast, atMost, asAmount } = mapping;
  const bounds = [atLeast !== null && `at least ${atLeast}`, atMost !== null && `at most ${atMost}`].filter(
    Boolean,
  );
  return (
    <>
      <code>{field}</code> is{" "}
      {asAmount ? "its amount" : equals.join(" or ") || bounds.join(" and ") || "a yes"}
    </>
  );
}

function Declare({ outcome, others = [] }: { outcome?: Outcome; others?: Outcome[] }) {
  const agent = useAgent().uid;
  async function save(values: Values) {
    const name = outcome?.name ?? values.text("name");
    if (others.some((other) => other.name === name)) {
      throw invalid(`“${name}” is already declared.`, "Choose another name, or edit that one.");
    }
    const declared = {
      name,
      polarity: values.text("polarity"),
      primary: values.checked("primary"),
      value: values.optional("value"),
    };
    await act(DECLARE, { agent, outcome: declared });
  }
  return (
    <FormDialog
      label={outcome ? "Edit" : "Declare an outcome"}
      title={outcome && `Edit ${outcome.name}`}
      submit="Save"
      look={outcome && "quiet"}
      onSubmit={save}
    >
      {!outcome && <Input label="Name" name="name" required hint="As your conversations report it." />}
      <Select
        label="Counts as"
        name="polarity"
        defaultValue={outcome?.polarity.toLowerCase()}
        choices={[
          ["good", "Good"],
          ["bad", "Bad"],
        ]}
      />
      <Input
        label="Value in dollars"
        name="value"
        inputMode="decimal"
        hint="Optional. It is used where a conversation reports no amount of its own."
        defaultValue={outcome?.value ?? ""}
      />
      <Checkbox
        label="Primary"
        name="primary"
        hint="The one that rollouts and the guard after a switch watch. An agent has only one."
        defaultChecked={outcome?.primary ?? !others.length}
      />
    </FormDialog>
  );
}

function MapOutcome({ name, mapping }: { name: string; mapping?: Mapping }) {
  const agent = useAgent().uid;
  function save(values: Values) {
    const reading = values.text("reading");
    const rule = {
      field: values.text("field"),
      equals: values
        .text("equals")
        .split("\n")
        .filter((line) => line.trim()),
      atLeast: values.optional("atLeast"),
      atMost: values.optional("atMost"),
      asAmount: reading === "amount",
    };
    return act(MAP, { agent, outcome: name, rule: reading === "none" ? null : rule });
  }
  return (
    <FormDialog label="Map" title={`Read ${name} from metadata`} submit="Save" look="quiet" onSubmit={save}>
      <Rule mapping={mapping} />
      <p className="muted">
        Stored conversations follow in the background. An outcome that was reported outranks a mapped one.
      </p>
    </FormDialog>
  );
}

function Rule({ mapping }: { mapping?: Mapping }) {
  const { field, equals = [], atLeast, atMost, asAmount } = mapping ?? {};
  const [reading, setReading] = useState<string>(
    asAmount ? "amount" : equals.length ? "equals" : (atLeast ?? atMost) ? "between" : "yes",
  );
  return (
    <>
      <Select
        label="It happened"
        name="reading"
        choices={READINGS}
        value={reading}
        onChange={({ target }) => setReading(target.value)}
      />
      {reading !== "none" && (
        <Input
          label="Field"
          name="field"
          required
          defaultValue={field}
          hint="From a conversation's metadata, such as scores.solved."
        />
      )}
      {reading === "equals" && (
        <TextArea
          label="Values"
          name="equals"
          required
          hint="One to a line."
          defaultValue={equals.join("\n")}
        />
      )}
      {reading === "between" && (
        <div className="columns narrow">
          <Input label="At least" name="atLeast" type="number" step="any" defaultValue={atLeast ?? ""} />
          <Input label="At most" name="atMost" type="number" step="any" defaultValue={atMost ?? ""} />
        </div>
      )}
    </>
  );
}
