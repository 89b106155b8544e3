import { useState } from "react";
import { Link, useSearchParams } from "wouter";
import { graphql } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { useAddressState } from "../../ui/address";
import { Input, Select } from "../../ui/fields";
import { FILTERS, type FilterName } from "./addresses";

const CHOICES = graphql(`
  query TrafficFilterChoices($agent: String!) {
    agent(agent: $agent) {
      graders {
        category
      }
      signals {
        name
      }
      outcomes {
        name
      }
    }
  }
`);

export type Where = ReturnType<typeof graphql.scalar<"ConversationFilter">>;

const SHOWN = new Map<string, [string, Where]>([
  ["issues", ["With an issue", { hasIssue: true }]],
  ["clean", ["Judged, no issue", { hasIssue: false }]],
  ["no-verdict", ["No verdict", { noVerdict: true }]],
  ["open", ["Still open", { ended: false }]],
  ["ended", ["Ended", { ended: true }]],
]);
const RARE: FilterName[] = ["from", "to", "intent", "model", "source", "step"];

/** In the reader's zone, which is the one that the list's times are in. */
export function midnight(day: string | undefined, daysLater = 0): string | undefined {
  const date = new Date(`${day}T00:00`);
  date.setDate(date.getDate() + daysLater);
  return day && !Number.isNaN(date.getTime()) ? date.toISOString() : undefined;
}

/** Null when nothing is filtered. */
export function useWhere(): Where | null {
  const [address] = useSearchParams();
  const given = (name: FilterName) => address.get(name) || undefined;
  if (!FILTERS.some(given)) return null;
  return {
    ...SHOWN.get(given("show") ?? "")?.[1],
    search: given("search"),
    failedCategory: given("failed"),
    signal: given("signal"),
    outcome: given("outcome"),
    happened: given("outcome") ? given("happened") !== "no" : undefined,
    since: midnight(given("from")),
    until: midnight(given("to"), 1),
    intent: given("intent"),
    model: given("model"),
    source: given("source"),
    step: given("step"),
  };
}

export function Filters() {
  const { uid } = useAgent();
  const agent = useRead(CHOICES, { agent: uid }).data?.agent;
  const [address] = useSearchParams();
  const [wantsMore, setWantsMore] = useState(false);
  const needsMore = RARE.some((name) => address.get(name));
  const where = useWhere();
  const named = (names: string[] = []) => names.map((name) => [name, name] as const);
  return (
    <div className="stack" role="search">
      <div className="row fields traffic-filters">
        <Typed name="search" label="Search" type="search" placeholder="Words or an id, then Enter" />
        <Chosen
          name="show"
          label="Show"
          none="All"
          choices={[...SHOWN].map(([key, [said]]) => [key, said])}
        />
        <Chosen
          name="failed"
          label="Failed in"
          choices={named(agent?.graders.map((each) => each.category))}
        />
        <Chosen name="signal" label="Signal" choices={named(agent?.signals.map((each) => each.name))} />
        <Chosen name="outcome" label="Outcome" choices={named(agent?.outcomes.map((each) => each.name))} />
        {where?.outcome && <Chosen name="happened" label="Happened" none="Yes" choices={[["no", "No"]]} />}
        {!needsMore && (
          <button type="button" aria-expanded={wantsMore} onClick={() => setWantsMore(!wantsMore)}>
            {wantsMore ? "Fewer filters" : "More filters"}
          </button>
        )}
        {where && (
          <Link className="button" href={paths.traffic(uid)}>
            Clear filters
          </Link>
        )}
      </div>
      {(wantsMore || needsMore) && (
        <div className="columns narrow" onFocus={() => setWantsMore(true)}>
          <Typed name="from" label="From" type="date" />
          <Typed name="to" label="To" type="date" />
          <Typed name="intent" label="Intent" />
          <Typed name="model" label="Model" />
          <Typed name="source" label="Source" />
          <Typed name="step" label="Step" />
        </div>
      )}
    </div>
  );
}

/** Applied on Enter or on leaving it, and not at each key, since a search may read the whole history. */
function Typed({ name, ...rest }: { name: FilterName; label: string; type?: string; placeholder?: string }) {
  const [applied, apply] = useAddressState(name);
  const [typed, setTyped] = useState<string | null>(null);
  function settle(value = typed) {
    if (value !== null) apply(value.trim());
    setTyped(null);
  }
  return (
    <Input
      {...rest}
      maxLength={200}
      value={typed ?? applied}
      onChange={({ target: { value } }) => (value && rest.type !== "date" ? setTyped(value) : settle(value))}
      onBlur={() => settle()}
      onKeyDown={(event) => event.key === "Enter" && settle()}
    />
  );
}

interface ChosenProps {
  name: FilterName;
  label: string;
  none?: string;
  choices: (readonly [string, string])[];
}

function Chosen({ name, label, none = "–", choices }: ChosenProps) {
  const [value, choose] = useAddressState(name);
  // An address may name something that has since been removed, and it still filters the list.
  const unlisted = value && !choices.some(([each]) => each === value) ? [value] : [];
  if (!choices.length && !value) return null;
  return (
    <Select
      label={label}
      value={value}
      choices={[["", none], ...choices, ...unlisted]}
      onChange={(event) => choose(event.target.value)}
    />
  );
}
