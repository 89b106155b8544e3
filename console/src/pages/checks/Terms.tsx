import { useState, type ReactNode } from "react";
import type { Preview } from "../../jobs/Takes";
import { Checkbox, Input } from "../../ui/fields";
import { count, plural } from "../../ui/format";
import type { Values } from "../../ui/values";

/** Of a decisive check. Null leaves it to the server. */
export interface Terms {
  marginPoints: number | null;
  budget: number | null;
}

const USUAL_MARGIN = 5;
const numberOf = (text: string) => (text ? Number(text) : null);

export function termsOf(values: Values): Terms {
  return { marginPoints: values.number("margin"), budget: values.number("budget") };
}

export const decisiveOf = (values: Values): Terms | null =>
  values.checked("decisive") ? termsOf(values) : null;

/** Ordinary or decisive. `children` previews the choice, and `decisiveOf` reads it from the form. */
export function CheckKind({ children }: { children: (decisive: Terms | null) => ReactNode }) {
  const [isDecisive, setDecisive] = useState(false);
  return (
    <>
      <Checkbox
        label="Make it decisive"
        hint="It replays in rounds until the evidence settles it. Choose this if your tests are flaky."
        name="decisive"
        checked={isDecisive}
        onChange={(event) => setDecisive(event.target.checked)}
      />
      {isDecisive ? <DecisiveTerms margin={USUAL_MARGIN}>{children}</DecisiveTerms> : children(null)}
    </>
  );
}

export function DecisiveTerms(props: { margin: number | null; children: (terms: Terms) => ReactNode }) {
  const [margin, setMargin] = useState(String(props.margin ?? ""));
  const [budget, setBudget] = useState("");
  return (
    <>
      <div className="columns narrow">
        <Input
          label="Margin, in points"
          hint="The fall in pass rate that a pass rules out: 1 to 20."
          name="margin"
          type="number"
          step="any"
          required
          value={margin}
          onChange={(event) => setMargin(event.target.value)}
        />
        <Input
          label="Budget, in replays"
          hint="Of both sides together. Leave it empty for Duet to choose."
          name="budget"
          type="number"
          value={budget}
          onChange={(event) => setBudget(event.target.value)}
        />
      </div>
      {props.children({ marginPoints: numberOf(margin), budget: numberOf(budget) })}
    </>
  );
}

export function describePreview({ testCount, fewestReplays, leftOut }: Preview): ReactNode {
  return (
    <>
      <p className="muted">
        {fewestReplays === null
          ? `A check is 2 sides × at most 5 replays × ${plural(testCount, "test")}.`
          : `On ${plural(testCount, "test")}, a pass takes at least ${count(fewestReplays)} replays.`}
      </p>
      {leftOut.length > 0 && (
        <p className="muted">
          Left out for missing their point on live: {leftOut.map((test) => test.name).join(", ")}.
        </p>
      )}
    </>
  );
}
