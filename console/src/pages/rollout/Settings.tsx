import { act } from "../../api/client";
import { graphql, type ResultOf } from "../../api/graphql";
import { useAgent } from "../../shell/AgentFrame";
import { FormDialog } from "../../ui/actions";
import { Input, Select } from "../../ui/fields";
import { Facts } from "../../ui/Figures";
import { count } from "../../ui/format";
import { Section } from "../../ui/Page";
import type { Values } from "../../ui/values";
import { Warnings } from "./Stages";
import type { Estimate, Gate, RolloutStatus } from "./status";
import { asPercentage, interval, written } from "./units";

export const SETTINGS = graphql(`
  fragment RolloutSettingsParts on RolloutSettings {
    minSample
    latencyMarginMs
    outcome
    errorMargin
    complianceMargin
    businessMargin
  }
`);
const SET = graphql(`
  mutation SetRollout($agent: String!, $settings: RolloutSettingsInput!) {
    setRollout(agent: $agent, settings: $settings) {
      __typename
    }
  }
`);

const MARGINS = [
  ["complianceMargin", "Compliance margin"],
  ["businessMargin", "Business margin"],
  ["errorMargin", "Error margin"],
] as const;

function fraction(values: Values, name: string): string | null {
  const percentage = values.number(name);
  return percentage === null ? null : (percentage / 100).toFixed(6);
}

function Rate({ value, ...named }: { label: string; name: string; value: string | null }) {
  const typed = value === null ? "" : asPercentage(value);
  return (
    <Input {...named} type="number" min={0.01} max={90} step="any" placeholder="Off" defaultValue={typed} />
  );
}

export function HardLimits({ status }: { status: RolloutStatus }) {
  const agent = useAgent().uid;
  const { maxErrorRate, maxP95Ms } = status;
  const limit = (set: string | false, seen: Estimate | null, unit: Gate["unit"]) => (
    <>
      {set || "Off"}
      {seen && (
        <p className="muted">
          The candidate is at {written(seen.value, unit)} ({interval(seen, unit)})
        </p>
      )}
    </>
  );
  return (
    <Section
      title="Hard limits"
      about="In split and full, a breach rolls it back."
      actions={
        <FormDialog
          label="Set limits"
          submit="Save"
          needs="ADMIN"
          onSubmit={(values) =>
            act(SET, {
              agent,
              settings: { maxErrorRate: fraction(values, "errors"), maxP95Ms: values.number("p95") },
            })
          }
        >
          <p>
            In split and full, Duet reads these twice a minute. Once it is 95% sure that the candidate is over
            one, it returns to passthrough and sends an alert. Leave one empty to turn it off.
          </p>
          <Rate label="Highest error rate (%)" name="errors" value={maxErrorRate} />
          <Input
            label="Highest p95 latency (ms)"
            name="p95"
            type="number"
            min={1}
            max={3_600_000}
            placeholder="Off"
            defaultValue={maxP95Ms ?? ""}
          />
        </FormDialog>
      }
    >
      <div className="card">
        <Facts
          of={{
            "Error rate": limit(
              maxErrorRate !== null && `At most ${asPercentage(maxErrorRate)}%`,
              status.errorRate,
              "RATE",
            ),
            "p95 latency": limit(
              maxP95Ms !== null && `At most ${count(maxP95Ms)} ms`,
              status.p95Ms,
              "MILLISECONDS",
            ),
          }}
        />
      </div>
    </Section>
  );
}

interface Props {
  settings: ResultOf<typeof SETTINGS>;
  outcomes: { name: string; primary: boolean }[];
  warnings: string[];
}

export function Settings({ settings, outcomes, warnings }: Props) {
  const agent = useAgent().uid;
  const primary = `The primary one (${outcomes.find((each) => each.primary)?.name ?? "none is declared"})`;
  const names = new Set([
    ...outcomes.map((each) => each.name),
    ...(settings.outcome ? [settings.outcome] : []),
  ]);
  const save = (values: Values) =>
    act(SET, {
      agent,
      settings: {
        minSample: values.number("minSample"),
        latencyMarginMs: values.number("latencyMarginMs"),
        outcome: values.optional("outcome"),
        ...Object.fromEntries(MARGINS.map(([name]) => [name, fraction(values, name)])),
      },
    });
  return (
    <Section
      title="Settings"
      about="What it takes for a gate to pass."
      actions={
        <FormDialog label="Change settings" submit="Save" needs="ADMIN" wide onSubmit={save}>
          <Warnings warnings={warnings} />
          <div className="columns narrow">
            <Input
              label="Minimum sample"
              name="minSample"
              type="number"
              min={2}
              max={10_000_000}
              required
              defaultValue={settings.minSample}
              hint="For each model."
            />
            <Input
              label="Latency margin (ms)"
              name="latencyMarginMs"
              type="number"
              min={0}
              max={3_600_000}
              required
              defaultValue={settings.latencyMarginMs}
              hint="How much slower at p95 is still fine."
            />
            <Select
              label="Outcome"
              name="outcome"
              defaultValue={settings.outcome ?? ""}
              choices={[["", primary], ...names]}
              hint="For the business gate."
            />
          </div>
          <p>With a margin, a rate's gate waits until a loss of that many points is ruled out.</p>
          <div className="columns narrow">
            {MARGINS.map(([name, label]) => (
              <Rate key={name} label={label} name={name} value={settings[name]} />
            ))}
          </div>
        </FormDialog>
      }
    >
      <div className="card">
        <Facts
          of={{
            "Minimum sample": `${count(settings.minSample)} for each model`,
            "Latency margin": `${count(settings.latencyMarginMs)} ms`,
            Outcome: settings.outcome ?? primary,
            ...Object.fromEntries(
              MARGINS.map(([name, label]) => [
                label,
                settings[name] ? `${asPercentage(settings[name])} points` : "Off",
              ]),
            ),
          }}
        />
      </div>
    </Section>
  );
}
