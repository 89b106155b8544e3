import { act } from "../../api/client";
import { graphql, type ResultOf } from "../../api/graphql";
import { useAgent } from "../../shell/AgentFrame";
import { ActionButton, FormDialog } from "../../ui/actions";
import { useTell } from "../../ui/Dialog";
import { Checkbox } from "../../ui/fields";
import { Facts } from "../../ui/Figures";
import { Section } from "../../ui/Page";
import type { Tool } from "../configurations/Contents";

export const READ_ONLY = graphql(`
  fragment ReadOnlyParts on Agent {
    readOnlyTools
    readOnlyDeclared
    liveConfiguration {
      tools
    }
  }
`);
const SET = graphql(`
  mutation SetReadOnlyTools($agent: String!, $tools: [String!]) {
    setReadOnlyTools(agent: $agent, tools: $tools) {
      __typename
    }
  }
`);
const ASK_JUDGE = graphql(`
  mutation MarkReadOnlyTools($agent: String!) {
    markReadOnlyTools(agent: $agent) {
      ... on Agent {
        readOnlyTools
      }
    }
  }
`);

export function ReadOnlyTools({ agent: saved }: { agent: ResultOf<typeof READ_ONLY> }) {
  const agent = useAgent().uid;
  const tell = useTell();
  const { readOnlyTools, readOnlyDeclared } = saved;
  const tools = (saved.liveConfiguration?.tools ?? []) as Tool[];
  const names = (areReadOnly: boolean) =>
    tools
      .map(({ name }) => name)
      .filter((name) => readOnlyTools.includes(name) === areReadOnly)
      .join(", ") || "None";

  async function askJudge() {
    const marked = await act(ASK_JUDGE, { agent });
    if (marked.readOnlyTools.length) return;
    tell(
      "No tool was marked",
      <p>The judge found none read-only, or there is no judge to answer. You can mark them yourself.</p>,
    );
  }

  return (
    <Section
      title="Read-only tools"
      about="Coverage tests let a candidate look things up as it likes, and hold it to every call of the other tools."
      actions={
        tools.length > 0 && (
          <>
            {readOnlyDeclared ? (
              <ActionButton label="Leave it to the judge" onClick={() => act(SET, { agent, tools: null })} />
            ) : (
              <ActionButton label="Ask the judge" onClick={askJudge} />
            )}
            <FormDialog
              label="Mark tools"
              title="Which tools change nothing?"
              submit="Save"
              onSubmit={(values) => act(SET, { agent, tools: values.all("tool") })}
            >
              {tools.map(({ name, description }) => (
                <Checkbox
                  key={name}
                  label={name}
                  hint={description}
                  name="tool"
                  value={name}
                  defaultChecked={readOnlyTools.includes(name)}
                />
              ))}
            </FormDialog>
          </>
        )
      }
    >
      {tools.length ? (
        <Facts
          of={{
            "Read-only": names(true),
            "Taken to change things": names(false),
            "Decided by": readOnlyDeclared ? "Your team" : "The judge",
          }}
        />
      ) : (
        <p className="muted">The agent has no tools that Duet knows of.</p>
      )}
    </Section>
  );
}
