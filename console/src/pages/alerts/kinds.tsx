import type { graphql } from "../../api/graphql";
import { Checkbox } from "../../ui/fields";
import { words } from "../../ui/format";

export type Kind = ReturnType<typeof graphql.scalar<"AlertKind">>;

/** All but tests, which go only where they are sent. */
export const KINDS: { kind: Kind; name: string; when: string }[] = [
  { kind: "VERDICT", name: "Model verdict", when: "A check finishes." },
  { kind: "ROLLBACK", name: "Rollback", when: "A rollout that served customers goes back." },
  { kind: "OUTCOME_GUARD", name: "Outcome guard", when: "Results get significantly worse after a switch." },
  { kind: "SHUTDOWN", name: "Model shutdown", when: "A provider is retiring a model that an agent runs." },
  { kind: "STALE_DATA", name: "Stale data", when: "The data behind a rollout's gates falls behind." },
  { kind: "REQUEST_LOG", name: "Request log", when: "Some gateway requests could not be logged." },
];

export const kindName = (kind: Kind) => KINDS.find((each) => each.kind === kind)?.name ?? words(kind);

export function KindBoxes({ legend, chosen }: { legend: string; chosen: readonly Kind[] }) {
  return (
    <fieldset className="stack tight">
      <legend>{legend}</legend>
      {KINDS.map(({ kind, name, when }) => (
        <Checkbox
          key={kind}
          label={name}
          hint={when}
          name="kinds"
          value={kind}
          defaultChecked={chosen.includes(kind)}
        />
      ))}
    </fieldset>
  );
}
