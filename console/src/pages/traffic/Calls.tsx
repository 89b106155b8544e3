import { count, dollars, json } from "../../ui/format";
import { Section } from "../../ui/Page";
import { Code } from "../../ui/Snippet";
import { Table } from "../../ui/Table";
import type { Whole } from "./whole";

export function Calls({ conversation: { modelCalls, steps, cost } }: { conversation: Whole }) {
  if (!modelCalls.length) return null;
  return (
    <Section
      title="Model calls"
      about={
        cost === null
          ? "The total is unknown, since a call lacks usage or a list price."
          : `${dollars(cost)} in all, at list price.`
      }
    >
      <Table
        label="Model calls"
        rows={modelCalls}
        rowKey={(_, at) => at}
        columns={[
          { head: "Model", cell: (call) => call.model ?? "Not logged" },
          steps.length > 1 && { head: "Step", cell: (call) => call.step },
          { head: "Input tokens", kind: "number", cell: (call) => count(call.tokens?.input) },
          { head: "Of those, cached", kind: "number", cell: (call) => count(call.tokens?.cached) },
          { head: "Output tokens", kind: "number", cell: (call) => count(call.tokens?.output) },
          { head: "Cost", kind: "number", cell: (call) => dollars(call.cost) },
        ]}
      />
    </Section>
  );
}

export function Snapshots({ conversation: { snapshots } }: { conversation: Whole }) {
  if (!snapshots.length) return null;
  return (
    <Section title="Config snapshots" about="How the agent was set up, as far as its source logged that.">
      {snapshots.map((snapshot, at) => (
        <div key={at} className="card stack tight">
          <h3>
            Step {snapshot.step}
            {snapshot.model && ` on ${snapshot.model}`}
          </h3>
          <Part name="Prompt" value={snapshot.prompt} />
          <Part name="Placeholder values" value={snapshot.values} />
          <Part name="Tools" value={snapshot.tools} />
          <Part name="Parameters" value={snapshot.parameters} />
        </div>
      ))}
    </Section>
  );
}

function Part({ name, value }: { name: string; value: unknown }) {
  if (!value || (typeof value === "object" && !Object.keys(value).length)) return null;
  return (
    <details>
      <summary>{name}</summary>
      <Code text={typeof value === "string" ? value : json(value)} />
    </details>
  );
}
