import { useState } from "react";
import { Input, Select, TextArea } from "../../ui/fields";
import { json } from "../../ui/format";
import type { Values } from "../../ui/values";
import { jsonIn } from "../configurations/exactJson";
import type { Call } from "./definition";

export const POINTS = [
  ["", "The answer to the last turn"],
  ["calls", "The agent calls a tool"],
  ["says", "The agent says something"],
  ["turn", "The answer to a given turn"],
] as const;

export const EXPECTATIONS = [
  ["says", "Says"],
  ["never_says", "Never says"],
  ["calls", "Calls"],
  ["never_calls", "Never calls"],
  ["rubric", "Meets a rubric"],
  ["matches", "Matches a pattern"],
  ["only_calls", "Makes only these calls"],
] as const;

const TEXT_LABELS: Partial<Record<string, string>> = { rubric: "Rubric", matches: "RE2 pattern" };
const isCall = (kind: string) => kind === "calls" || kind === "never_calls";

interface Props {
  id: string;
  label: string;
  kinds: typeof POINTS | typeof EXPECTATIONS;
  /** An expectation or a point: an object with one key, which is its kind. */
  initial: object;
  /** The id of a `datalist` of the agent's tools. */
  tools: string;
}

export function Condition({ id, label, kinds, initial, tools }: Props) {
  const [first = "", given] = Object.entries(initial)[0] ?? [];
  const [kind, setKind] = useState(first);
  const call = isCall(first) ? (given as Call) : undefined;
  const name = `${id}.value`;
  return (
    <>
      <Select
        label={label}
        name={`${id}.kind`}
        choices={kinds}
        value={kind}
        onChange={({ target }) => setKind(target.value)}
      />
      {isCall(kind) ? (
        <>
          <Input label="Tool" name={name} list={tools} required defaultValue={call?.tool} />
          <TextArea
            label="With these arguments"
            name={`${id}.with`}
            className="mono"
            rows={1}
            placeholder={'Any, or {"id": "A1"}'}
            defaultValue={call?.with && JSON.stringify(call.with)}
          />
        </>
      ) : kind === "turn" ? (
        <Input
          label="Turn"
          name={name}
          type="number"
          min={1}
          required
          defaultValue={first === kind ? given : 1}
        />
      ) : kind === "only_calls" ? (
        <TextArea
          key={kind}
          label="Calls, as JSON"
          name={name}
          className="mono"
          required
          defaultValue={json(first === kind ? given : { required: [], optional: [] })}
        />
      ) : (
        kind && (
          <TextArea
            label={TEXT_LABELS[kind] ?? "Words"}
            name={name}
            rows={1}
            required
            defaultValue={typeof given === "string" ? given : ""}
          />
        )
      )}
    </>
  );
}

export function conditionIn(values: Values, id: string): object | undefined {
  const kind = values.text(`${id}.kind`);
  const name = `${id}.value`;
  if (!kind) return undefined;
  if (isCall(kind))
    return { [kind]: { tool: values.text(name), with: jsonIn(values, `${id}.with`, "Arguments") } };
  if (kind === "turn") return { turn: values.number(name) };
  return { [kind]: kind === "only_calls" ? jsonIn(values, name, "Calls") : values.raw(name) };
}
