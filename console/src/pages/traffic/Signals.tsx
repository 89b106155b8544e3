import { Link } from "wouter";
import { act } from "../../api/client";
import { graphql, type ResultOf } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { invalid } from "../../api/refusals";
import { useAgent } from "../../shell/AgentFrame";
import { FormDialog } from "../../ui/actions";
import { Input, TextArea } from "../../ui/fields";
import { count } from "../../ui/format";
import { Empty, Loaded } from "../../ui/Loaded";
import { Page } from "../../ui/Page";
import { Table } from "../../ui/Table";
import { ClauseFields } from "../graders/ClauseFields";
import { CONDITIONS, requireNew, written } from "../graders/clauses";
import { Gradings } from "../graders/Gradings";
import { SignalRule, type SignalDefinition } from "../graders/Rule";
import { StartGrading } from "../graders/StartGrading";
import { filteredPath } from "./addresses";
import { TrafficTabs } from "./TrafficTabs";

const SIGNALS = graphql(`
  query Signals($agent: String!) {
    agent(agent: $agent) {
      signals {
        name
        definition
      }
    }
  }
`);
const COUNTS = graphql(`
  query SignalCounts($agent: String!) {
    agent(agent: $agent) {
      signals {
        name
        counts {
          holds
          doesNotHold
          noVerdict
        }
      }
    }
  }
`);
const SAVE = graphql(`
  mutation SaveSignal($agent: String!, $signal: JSON!) {
    saveSignal(agent: $agent, signal: $signal) {
      __typename
    }
  }
`);
const REMOVE = graphql(`
  mutation RemoveSignal($agent: String!, $name: String!) {
    removeSignal(agent: $agent, name: $name) {
      __typename
    }
  }
`);
const REFRESH_MS = 10_000;

type Signal = ResultOf<typeof SIGNALS>["agent"]["signals"][number];

export function Signals() {
  return (
    <Page
      title="Signals"
      about="Yes-or-no questions, asked of every conversation that ends. They count things, and fail nothing."
      actions={<TrafficTabs />}
    >
      <Loaded read={useRead(SIGNALS, { agent: useAgent().uid })}>
        {({ agent: { signals } }) => (
          <div className="stack">
            {signals.length ? (
              <List signals={signals} />
            ) : (
              <Empty title="No signals yet">
                <p>
                  Add one to count how often customers ask for a person, mention a competitor, or anything
                  else.
                </p>
              </Empty>
            )}
            <div>
              <Write taken={signals.map((each) => each.name)} />
            </div>
          </div>
        )}
      </Loaded>
      <Gradings title="Previews and backfills" keep={(grading) => grading.isSignal} />
    </Page>
  );
}

function List({ signals }: { signals: Signal[] }) {
  const agent = useAgent().uid;
  const read = useRead(COUNTS, { agent }, { every: REFRESH_MS });
  function figure({ name }: Signal, of: "holds" | "doesNotHold" | "noVerdict") {
    const counted = read.data?.agent.signals.find((each) => each.name === name)?.counts[of];
    if (counted === undefined) return read.error ? "unknown" : "…";
    return of === "holds" && counted ? (
      <Link href={filteredPath(agent, { signal: name })}>{count(counted)}</Link>
    ) : (
      count(counted)
    );
  }
  return (
    <Table
      label="Signals"
      rows={signals}
      rowKey={(signal) => signal.name}
      columns={[
        {
          head: "Signal",
          cell: (signal) => (
            <>
              <p className="strong">{signal.name}</p>
              <SignalRule definition={signal.definition as SignalDefinition} />
            </>
          ),
        },
        { head: "Yes", kind: "number", cell: (signal) => figure(signal, "holds") },
        { head: "No", kind: "number", cell: (signal) => figure(signal, "doesNotHold") },
        { head: "No verdict", kind: "number", cell: (signal) => figure(signal, "noVerdict") },
        {
          head: "Actions",
          kind: "actions",
          cell: (signal) => (
            <>
              <StartGrading asked={{ purpose: "PREVIEW", signal: signal.name }} look="quiet" />
              <StartGrading asked={{ purpose: "BACKFILL", signal: signal.name }} look="quiet" />
              <Write signal={signal} />
              <FormDialog
                label="Remove"
                title={`Remove ${signal.name}?`}
                look="quiet"
                isDangerous
                onSubmit={() => act(REMOVE, { agent, name: signal.name })}
              >
                <p>It is no longer asked or counted, and a backfill of it stops.</p>
              </FormDialog>
            </>
          ),
        },
      ]}
    />
  );
}

function Write({ signal, taken = [] }: { signal?: Signal; taken?: string[] }) {
  const agent = useAgent().uid;
  const definition = signal?.definition as SignalDefinition | undefined;
  return (
    <FormDialog
      label={signal ? "Edit" : "Add a signal"}
      title={signal && `Edit ${signal.name}`}
      submit="Save"
      look={signal ? "quiet" : "primary"}
      wide
      onSubmit={async (values) => {
        const name = signal?.name ?? values.text("name");
        const asked = { where: written(values, "where"), question: values.optional("question") };
        requireNew(name, taken, "signal");
        if (!asked.where.length && !asked.question)
          throw invalid("The signal asks nothing.", "Write a question, or add a condition.");
        await act(SAVE, { agent, signal: { name, ...asked } });
      }}
    >
      {signal ? (
        <p className="muted">Changing what it asks starts its counts afresh.</p>
      ) : (
        <Input label="Name" name="name" placeholder="Wants a person" maxLength={200} required />
      )}
      <TextArea
        label="Question for the judge"
        name="question"
        rows={2}
        maxLength={2000}
        placeholder="Does the customer ask to speak to a person?"
        defaultValue={definition?.question}
        hint="With a question, past conversations wait for a backfill. Without one, they are counted at once, free."
      />
      <ClauseFields
        name="where"
        legend="Conditions in code"
        noun="condition"
        hint="All must hold for a yes. The judge is asked only where they do."
        kinds={CONDITIONS}
        stored={definition?.where}
      />
    </FormDialog>
  );
}
