import { useState } from "react";
import { Input, Select } from "../../ui/fields";
import { words } from "../../ui/format";
import type { Values } from "../../ui/values";
import { monthly } from "./wording";

type Allowance = "simulated" | "judged";
/** Null is no change, and null conversations are unlimited. */
type Limit = { conversations: number | null } | null;

const MOST = 1_000_000_000;

export function limitOf(values: Values, name: Allowance): Limit {
  return values.text(`${name}.change`) === "keep" ? null : { conversations: values.number(name) };
}

export function LimitField({
  name,
  present,
  asked,
}: {
  name: Allowance;
  present: number | null;
  asked?: Limit;
}) {
  const [change, setChange] = useState(
    asked ? (asked.conversations === null ? "unlimited" : "number") : "keep",
  );
  return (
    <div className="columns narrow">
      <Select
        label={`${words(name)} conversations`}
        name={`${name}.change`}
        value={change}
        onChange={(event) => setChange(event.target.value)}
        choices={[
          ["keep", `No change (${monthly(present).toLowerCase()})`],
          ["number", "A number"],
          ["unlimited", "Unlimited"],
        ]}
      />
      {change === "number" && (
        <Input
          label={`${words(name)} a month`}
          name={name}
          type="number"
          min={0}
          max={MOST}
          required
          defaultValue={asked?.conversations ?? ""}
        />
      )}
    </div>
  );
}
