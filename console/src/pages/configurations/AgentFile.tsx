import { useState } from "react";
import { act, request, type Granted } from "../../api/client";
import { graphql, type ResultOf } from "../../api/graphql";
import { useAgent } from "../../shell/AgentFrame";
import { ActionButton, FormDialog } from "../../ui/actions";
import { useTell } from "../../ui/Dialog";
import { Checkbox, Input, TextArea } from "../../ui/fields";
import { Facts } from "../../ui/Figures";
import { count } from "../../ui/format";
import { Notice, Prose } from "../../ui/Notice";
import { Snippet } from "../../ui/Snippet";
import type { Values } from "../../ui/values";
import type { Configuration } from "./naming";
import "./agentFile.css";

const FILE = graphql(`
  query AgentFile($agent: String!, $configuration: ID) {
    agentFile(agent: $agent, configuration: $configuration) {
      text
      warnings {
        field
        message
        line
      }
    }
  }
`);
const EDITS = graphql(`
  fragment EditsParts on Edits {
    added
    changed
    removed
  }
`);
const APPLY = graphql(
  `
    mutation ApplyAgentFile($text: String!, $asVariant: Boolean!, $key: String) {
      applyAgentFile(text: $text, asVariant: $asVariant, endpointKey: $key) {
        ... on AppliedFile {
          agent {
            uid
            name
          }
          created
          liveChanged
          configuration {
            number
            isLive
          }
          tests {
            ...EditsParts
          }
          graders {
            ...EditsParts
          }
          signals {
            ...EditsParts
          }
          outcomes {
            ...EditsParts
          }
          warnings {
            field
            message
            line
          }
        }
      }
    }
  `,
  [EDITS],
);

type Applied = Granted<ResultOf<typeof APPLY>>;

const MOST_NUMBERED = 5000;

export function ShowFile({ configuration }: { configuration: Configuration }) {
  const agent = useAgent();
  const tell = useTell();
  async function show() {
    const { agentFile } = await request(FILE, { agent: agent.uid, configuration: configuration.uid });
    tell(
      "The agent file",
      <>
        <p className="muted">
          Configuration {configuration.number}, with the agent's tests, graders, signals and outcomes. Tests
          built from traffic hold customers' words, so read it before you commit it.
        </p>
        <Warnings warnings={agentFile.warnings} />
        <Snippet label="agent.yaml" text={agentFile.text} />
      </>,
    );
  }
  return <ActionButton label="Show the agent file" onClick={show} />;
}

/** Applies what `FileFields` holds, and says what came of it. */
export function useApplyFile() {
  const tell = useTell();
  return async (values: Values) => {
    const applied = await act(APPLY, {
      text: values.raw("text"),
      asVariant: values.checked("asVariant"),
      key: values.optional("key"),
    });
    tell(
      applied.created ? `${applied.agent.name} was created` : `Applied to ${applied.agent.name}`,
      <Changes applied={applied} />,
    );
    return applied.agent;
  };
}

export function ApplyFile() {
  const agent = useAgent();
  return (
    <FormDialog
      label="Apply a file"
      title="Apply an agent file"
      submit="Apply"
      wide
      onSubmit={useApplyFile()}
    >
      <p className="muted">
        The file's <code>name</code> decides which agent it changes. Its configuration goes live, and each
        list that it has replaces the one from the last file.
      </p>
      <FileFields placeholder={`name: ${agent.name}`} />
      <Checkbox
        label="Only add it as a variant"
        name="asVariant"
        hint="Nothing goes live, and the rest of the file is ignored."
      />
    </FormDialog>
  );
}

/** As on the command line, a file is UTF-8 unless it begins with UTF-16's mark. */
async function textOf(file: File): Promise<string> {
  const bytes = new Uint8Array(await file.arrayBuffer());
  const encoding = bytes[0] === 0xff ? "utf-16le" : bytes[0] === 0xfe ? "utf-16be" : "utf-8";
  return new TextDecoder(encoding).decode(bytes);
}

export function FileFields({ placeholder }: { placeholder: string }) {
  const [text, setText] = useState("");
  const [scrolled, setScrolled] = useState(0);
  const lines = Math.min(text.split("\n").length, MOST_NUMBERED);
  return (
    <>
      <Input
        label="Choose a file"
        type="file"
        accept=".yaml,.yml,.json"
        onChange={({ target }) => void (target.files?.[0] && textOf(target.files[0]).then(setText))}
      />
      <div className="agent-file">
        <TextArea
          label="Or paste it"
          name="text"
          className="mono"
          rows={14}
          wrap="off"
          spellCheck={false}
          required
          placeholder={placeholder}
          value={text}
          onChange={({ target }) => setText(target.value)}
          onScroll={({ currentTarget }) => setScrolled(currentTarget.scrollTop)}
        />
        <div className="line-numbers mono" aria-hidden="true">
          <div style={{ translate: `0 ${-scrolled}px` }}>
            {Array.from({ length: lines }, (_, at) => at + 1).join("\n")}
          </div>
        </div>
      </div>
      {text.includes("endpoint") && (
        <Input
          label="The endpoint's key"
          name="key"
          type="password"
          hint="Only for an endpoint agent that needs one. It is never shown again."
        />
      )}
    </>
  );
}

function Changes({ applied }: { applied: Applied }) {
  const { configuration, liveChanged } = applied;
  const edited = (edits: ResultOf<typeof EDITS>) =>
    (["added", "changed", "removed"] as const)
      .filter((how) => edits[how].length)
      .map((how) => `${count(edits[how].length)} ${how}`)
      .join(", ") || "No change";
  const standing = liveChanged ? "is now live" : configuration?.isLive ? "stays live" : "is a variant";
  return (
    <>
      <Facts
        of={{
          Configuration: configuration && `Number ${configuration.number} ${standing}`,
          Tests: edited(applied.tests),
          Graders: edited(applied.graders),
          Signals: edited(applied.signals),
          Outcomes: edited(applied.outcomes),
        }}
      />
      <Warnings warnings={applied.warnings} />
    </>
  );
}

function Warnings({ warnings }: Pick<Applied, "warnings">) {
  if (!warnings.length) return null;
  return (
    <Notice tone="warn">
      {warnings.map(({ line, field, message }, at) => (
        <p key={at}>
          {line !== null && `Line ${line}: `}
          {field && <code>{field}</code>} <Prose text={message} />
        </p>
      ))}
    </Notice>
  );
}
