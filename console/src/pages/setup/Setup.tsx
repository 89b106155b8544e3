import { useState } from "react";
import { useLocation } from "wouter";
import { act } from "../../api/client";
import { graphql, type ResultOf } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { useMay } from "../../shell/viewer";
import { FormDialog } from "../../ui/actions";
import { Input, Select } from "../../ui/fields";
import { Form, useHold } from "../../ui/Form";
import { Loaded } from "../../ui/Loaded";
import { Notice } from "../../ui/Notice";
import { Page, Section } from "../../ui/Page";
import { Snippet } from "../../ui/Snippet";
import { Outcomes, OUTCOMES } from "./Outcomes";
import { READ_ONLY, ReadOnlyTools } from "./ReadOnlyTools";

const SETUP = graphql(
  `
    query AgentSetup($agent: String!) {
      agent(agent: $agent) {
        step
        idleMinutes
        ...OutcomesParts
        ...ReadOnlyParts
      }
    }
  `,
  [OUTCOMES, READ_ONLY],
);
const STEPS = graphql(`
  query AgentSteps($agent: String!) {
    spend(agent: $agent) {
      steps {
        step
      }
    }
  }
`);
const UPDATE = graphql(`
  mutation UpdateAgent($agent: String!, $step: String, $idleMinutes: Int) {
    updateAgent(agent: $agent, step: $step, idleMinutes: $idleMinutes) {
      __typename
    }
  }
`);
const DELETE = graphql(`
  mutation DeleteAgent($agent: String!) {
    deleteAgent(agent: $agent) {
      __typename
    }
  }
`);

export function Setup() {
  const { uid } = useAgent();
  const read = useRead(SETUP, { agent: uid });
  const isAdmin = useMay("ADMIN");
  return (
    <Page title="Setup" about="How Duet reads this agent's traffic.">
      <Snippet label="The agent's uid, for the SDK, the API and the deploy gate" text={uid} />
      <Loaded read={read}>
        {({ agent }) => (
          <>
            <Conversations agent={agent} />
            <Outcomes agent={agent} />
            <ReadOnlyTools agent={agent} />
          </>
        )}
      </Loaded>
      <Section
        title="Delete the agent"
        about={
          isAdmin
            ? "Everything that it has goes with it, for good."
            : "Owners and admins can delete an agent."
        }
        actions={<Delete />}
      />
    </Page>
  );
}

function Conversations({ agent: saved }: ResultOf<typeof SETUP>) {
  const agent = useAgent();
  // Only what was touched is sent: the page may be older than an adoption, which sets the step.
  const [chosenStep, setStep] = useState<string | null>(null);
  const [idle, setIdle] = useState<string | null>(null);
  const step = chosenStep ?? saved.step ?? "";
  const seen = useRead(STEPS, { agent: agent.uid }).data?.spend.steps.map((each) => each.step) ?? [];
  const steps = [...new Set([saved.step, step, ...seen])].filter((each): each is string => !!each);
  return (
    <Section title="Conversations">
      <Form
        submit="Save"
        done="Saved"
        onSubmit={() =>
          act(UPDATE, { agent: agent.uid, step: chosenStep, idleMinutes: idle ? Number(idle) : null })
        }
      >
        <div className="columns">
          <Select
            label="Step to follow"
            hint="Where a conversation has several, adoption, checks and switches go by this one."
            value={step}
            onChange={({ target }) => setStep(target.value)}
            choices={[["", "The costliest"], ...steps]}
          />
          <Input
            label="Idle minutes"
            hint="After this long without a turn, a conversation has ended and can be judged."
            type="number"
            min={1}
            required
            value={idle ?? saved.idleMinutes}
            onChange={({ target }) => setIdle(target.value)}
          />
        </div>
        {agent.kind === "EXTERNAL" && agent.liveConfiguration && saved.step && step !== saved.step && (
          <Notice tone="warn">
            The live configuration belongs to the present step. After saving, you will need to adopt another.
          </Notice>
        )}
      </Form>
    </Section>
  );
}

function Delete() {
  const { uid, name } = useAgent();
  const [, navigate] = useLocation();
  return (
    <FormDialog
      label="Delete"
      title={`Delete ${name}?`}
      submit="Delete the agent"
      needs="ADMIN"
      isDangerous
      onSubmit={() => act(DELETE, { agent: uid }).then(() => navigate(paths.home))}
    >
      <p>
        Its conversations, findings, tests, configurations and checks are deleted, and its gateway stops
        answering. This cannot be undone, and nothing that it used is refunded.
      </p>
      <Confirmation name={name} />
    </FormDialog>
  );
}

function Confirmation({ name }: { name: string }) {
  const [typed, setTyped] = useState("");
  useHold(typed.trim() !== name);
  return (
    <Input label="Type its name to confirm" value={typed} onChange={({ target }) => setTyped(target.value)} />
  );
}
