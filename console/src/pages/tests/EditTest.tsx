import { useId } from "react";
import { useLocation } from "wouter";
import { act, request } from "../../api/client";
import { graphql, type ResultOf } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { invalid } from "../../api/refusals";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { FormDialog } from "../../ui/actions";
import { Input, TextArea } from "../../ui/fields";
import { json } from "../../ui/format";
import type { Values } from "../../ui/values";
import type { Tool } from "../configurations/Contents";
import { exact, jsonIn } from "../configurations/exactJson";
import { Condition, conditionIn, EXPECTATIONS, POINTS } from "./Condition";
import { DEFAULT_MAX_TURNS, type Definition } from "./definition";
import { Rows } from "./Rows";
import "./tests.css";

const TOOLS = graphql(`
  query TestTools($agent: String!) {
    agent(agent: $agent) {
      liveConfiguration {
        tools
      }
    }
  }
`);
const NAMES = graphql(`
  query TestNames($agent: String!, $after: String) {
    agent(agent: $agent) {
      tests(first: 200, after: $after) {
        nodes {
          name
        }
        pageInfo {
          hasNextPage
          endCursor
        }
      }
    }
  }
`);
const SAVE = graphql(`
  mutation SaveTest($agent: String!, $test: JSON!) {
    saveTest(agent: $agent, test: $test) {
      ... on Test {
        uid
      }
    }
  }
`);

const BLANK: Definition = { name: "", customer: { says: [""] }, expect: [{ says: "" }] };

/** A tool's result is JSON if it can be read as that, and otherwise text. */
function resultOf(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}
const textOf = (result: unknown) =>
  typeof result === "string" && resultOf(result) === result ? result : json(result);

function written(values: Values) {
  const results = values
    .all("result")
    .map((id) => [values.text(`${id}.tool`), resultOf(values.raw(`${id}.value`))]);
  return {
    name: values.text("name"),
    intent: values.optional("intent"),
    values: jsonIn(values, "values", "Prompt values"),
    customer: {
      prefix: jsonIn(values, "prefix", "Recorded messages"),
      says: values
        .all("turn")
        .map((id) => values.raw(`${id}.text`))
        .filter(Boolean),
      goal: values.raw("goal") || null,
      max_turns: values.number("maxTurns") ?? undefined,
    },
    tool_results: Object.fromEntries(results),
    recorded_results: jsonIn(values, "recorded", "Recorded results"),
    when: conditionIn(values, "when"),
    expect: values.all("expect").map((id) => conditionIn(values, id)),
  };
}

/** Saving replaces the test of the same name, which someone who is adding one does not mean. */
async function requireNewName(agent: string, name: string, after: string | null = null): Promise<void> {
  const { tests }: ResultOf<typeof NAMES>["agent"] = (await request(NAMES, { agent, after })).agent;
  if (tests.nodes.some((test) => test.name === name.replaceAll(/\s+/g, " "))) {
    throw invalid(`There is already a test “${name}”.`, "Choose another name, or edit that one.");
  }
  if (tests.pageInfo.hasNextPage) await requireNewName(agent, name, tests.pageInfo.endCursor);
}

/** Without a definition, it adds one. */
export function EditTest({ definition }: { definition?: Definition }) {
  const agent = useAgent().uid;
  const [, navigate] = useLocation();
  async function save(values: Values) {
    const test = exact(written(values));
    if (!definition) await requireNewName(agent, test.name);
    const { uid } = await act(SAVE, { agent, test });
    navigate(paths.test(agent, uid), { replace: !!definition });
  }
  return (
    <FormDialog
      label={definition ? "Edit" : "Add a test"}
      title={definition && `Edit “${definition.name}”`}
      submit="Save"
      look={definition && "primary"}
      wide
      onSubmit={save}
    >
      {definition ? (
        <input type="hidden" name="name" value={definition.name} />
      ) : (
        <Input label="Name" name="name" required />
      )}
      <Fields {...(definition ?? BLANK)} />
    </FormDialog>
  );
}

function Fields({ intent, values, customer, tool_results = {}, recorded_results, when, expect }: Definition) {
  const list = useId();
  const tools = (useRead(TOOLS, { agent: useAgent().uid }).data?.agent.liveConfiguration?.tools ??
    []) as Tool[];
  const rare = (label: string, name: string, value: unknown) => (
    <TextArea
      label={label}
      hint="As JSON, in the agent file's shape."
      name={name}
      className="mono"
      defaultValue={value ? json(value) : ""}
    />
  );
  return (
    <>
      <datalist id={list}>
        {tools.map(({ name }) => (
          <option key={name}>{name}</option>
        ))}
      </datalist>
      <Rows
        name="turn"
        legend={
          customer.prefix ? "What the customer says after the recorded messages" : "What the customer says"
        }
        noun="turn"
        initial={customer.says ?? []}
        blank=""
      >
        {(text, id, number) => (
          <TextArea label={`Turn ${number}`} name={`${id}.text`} rows={1} defaultValue={text} />
        )}
      </Rows>
      <TextArea
        label="Goal"
        name="goal"
        rows={2}
        hint="Optional. The simulator plays the customer towards it, after any turns above."
        defaultValue={customer.goal}
      />
      <Rows<[string, unknown]>
        name="result"
        legend="What tools answer"
        noun="tool result"
        initial={Object.entries(tool_results)}
        blank={["", ""]}
      >
        {([tool, result], id, number) => (
          <>
            <Input label={`Tool ${number}`} name={`${id}.tool`} list={list} required defaultValue={tool} />
            <TextArea
              label="Result, as text or JSON"
              name={`${id}.value`}
              className="mono"
              rows={1}
              defaultValue={textOf(result)}
            />
          </>
        )}
      </Rows>
      <div className="test-fields">
        <Condition id="when" label="The point to check" kinds={POINTS} initial={when ?? {}} tools={list} />
      </div>
      <Rows
        name="expect"
        legend="What the agent must do"
        noun="expectation"
        initial={expect}
        blank={{ says: "" }}
      >
        {(expectation, id, number) => (
          <Condition
            id={id}
            label={`Expectation ${number}`}
            kinds={EXPECTATIONS}
            initial={expectation}
            tools={list}
          />
        )}
      </Rows>
      <details>
        <summary>Intent, recordings and prompt values</summary>
        <div className="stack">
          <Input
            label="Intent"
            name="intent"
            hint="As the judge names it in traffic. It counts towards coverage."
            defaultValue={intent}
          />
          <Input
            label="Most turns for the goal"
            name="maxTurns"
            type="number"
            placeholder={String(DEFAULT_MAX_TURNS)}
            defaultValue={customer.max_turns}
          />
          {rare("Recorded messages", "prefix", customer.prefix)}
          {rare("Recorded results", "recorded", recorded_results)}
          {rare("Prompt values", "values", values)}
        </div>
      </details>
    </>
  );
}
