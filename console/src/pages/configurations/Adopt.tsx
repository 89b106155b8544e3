import { useState } from "react";
import { Link, useLocation } from "wouter";
import { act } from "../../api/client";
import { graphql } from "../../api/graphql";
import { usePreview } from "../../api/reading";
import { refusalOf, Refused } from "../../api/refusals";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { FormDialog } from "../../ui/actions";
import { Input, TextArea } from "../../ui/fields";
import { Facts } from "../../ui/Figures";
import { useHold } from "../../ui/Form";
import { plural } from "../../ui/format";
import { Loaded } from "../../ui/Loaded";
import { Notice } from "../../ui/Notice";
import { Code } from "../../ui/Snippet";
import { Values } from "../../ui/values";
import type { Tool } from "./Contents";
import { jsonIn } from "./exactJson";
import { differenceOf } from "./naming";

const PREVIEW = graphql(`
  query AdoptionPreview($agent: String!, $choices: AdoptionInput) {
    adoptionPreview(agent: $agent, choices: $choices) {
      ... on Adoption {
        step
        conversations
        model
        modelInCatalog
        prompt
        tools
        placeholders {
          name
          value
          context
          isRedacted
        }
      }
    }
  }
`);
const ADOPT = graphql(`
  mutation AdoptSnapshots($agent: String!, $choices: AdoptionInput) {
    adoptSnapshots(agent: $agent, choices: $choices) {
      ... on Adoption {
        configuration {
          uid
        }
      }
    }
  }
`);

const gapsIn = (values: Values) => ({
  model: values.optional("model"),
  tools: jsonIn(values, "tools", "Tool definitions"),
});

/** The server's remedy names an option of the command line, where this form has a field. */
function withOwnRemedy(error: Error | null): Error | null {
  if (!(error instanceof Refused) || error.refusal.code !== "TOOL_NOT_DEFINED") return error;
  return new Refused({ ...error.refusal, remedy: "Paste the `tools` of one of its requests below." });
}

export function Adopt() {
  const agent = useAgent();
  const [, navigate] = useLocation();
  async function adopt(values: Values) {
    const given = values
      .all("placeholder")
      .map((name) => ({ name, value: values.raw(`value.${name}`) }))
      .filter(({ value }) => value);
    const { configuration } = await act(ADOPT, {
      agent: agent.uid,
      choices: { ...gapsIn(values), values: given },
    });
    if (configuration) navigate(differenceOf(agent.uid, configuration.uid));
  }
  return (
    <FormDialog
      label="Adopt from traffic"
      submit="Adopt"
      look={agent.liveConfiguration ? undefined : "primary"}
      wide
      onSubmit={adopt}
    >
      <Proposal />
    </FormDialog>
  );
}

function Proposal() {
  const agent = useAgent();
  const [gaps, setGaps] = useState<ReturnType<typeof gapsIn> | null>(null);
  const [mistake, setMistake] = useState("");
  const read = usePreview(PREVIEW, { agent: agent.uid, choices: gaps });
  useHold(!read.data || !!read.error);

  function lookAgain(form: HTMLFormElement | null) {
    try {
      if (form) setGaps(gapsIn(new Values(new FormData(form))));
      setMistake("");
    } catch (error) {
      setMistake(refusalOf(error).message);
    }
  }

  return (
    <>
      <p className="muted">
        Duet takes the prompt, model and tools that the latest conversations ran on.{" "}
        {agent.kind === "EXTERNAL"
          ? "They become the live configuration, in Duet only."
          : "They are added as a variant."}
      </p>
      <Loaded read={{ ...read, error: withOwnRemedy(read.error) }}>
        {({ step, conversations, model, modelInCatalog, prompt, tools, placeholders }) => (
          <>
            <Facts
              of={{
                "Drawn from": plural(conversations, "conversation"),
                Step: (
                  <>
                    {step} (<Link href={paths.agentSettings(agent.uid)}>change</Link>)
                  </>
                ),
                Model: model,
                Tools: (tools as Tool[]).map(({ name }) => name).join(", ") || "None",
              }}
            />
            {!modelInCatalog && (
              <Notice tone="warn">
                The model is not in the catalog. Nothing can be replayed on it until the operator adds it.
              </Notice>
            )}
            {prompt && <Code text={prompt} />}
            {placeholders.map(({ name, value, context, isRedacted }) => (
              <div key={name}>
                <input type="hidden" name="placeholder" value={name} />
                <TextArea
                  label={`{{${name}}}`}
                  name={`value.${name}`}
                  rows={1}
                  placeholder={value}
                  hint={`${isRedacted ? "This was redacted, so give the real text." : "Left empty, it keeps this value. Replace one that names a customer."} In: ${context}`}
                />
              </div>
            ))}
          </>
        )}
      </Loaded>
      <details open={!!read.error || !!gaps}>
        <summary>Give what the traffic lacks</summary>
        <div className="stack">
          <Input label="Model" name="model" />
          <TextArea
            label="Tool definitions"
            name="tools"
            className="mono"
            hint="A JSON list, as you send it to the model."
          />
          {mistake && <Notice tone="bad">{mistake}</Notice>}
          <div>
            <button type="button" onClick={({ currentTarget }) => lookAgain(currentTarget.form)}>
              Use these
            </button>
          </div>
        </div>
      </details>
    </>
  );
}
