import { Diff } from "../../ui/Diff";
import { Facts } from "../../ui/Figures";
import { json, words } from "../../ui/format";
import { Code } from "../../ui/Snippet";
import type { Configuration } from "./naming";

export interface Tool {
  name: string;
  description?: string;
}

const lines = (pairs: unknown) =>
  Object.entries(pairs as object)
    .map(([name, value]) => `${name}: ${JSON.stringify(value)}`)
    .toSorted()
    .join("\n");

function endpointFacts(endpoint: Configuration["endpoint"]): Record<string, string | number | null> {
  if (!endpoint) return {};
  return {
    URL: endpoint.url,
    Contract: words(endpoint.contract),
    Model: endpoint.model,
    "Calls at once": endpoint.concurrency,
    "Timeout in seconds": endpoint.timeoutSeconds,
    Key: endpoint.hasKey ? "Stored" : "None",
  };
}

function textsOf({
  model,
  endpoint,
  prompt,
  values,
  parameters,
  tools,
}: Configuration): Record<string, string> {
  return {
    Model: model ?? "",
    Endpoint: Object.entries(endpointFacts(endpoint))
      .filter(([, value]) => value !== null)
      .map(([name, value]) => `${name}: ${value}`)
      .join("\n"),
    Prompt: prompt ?? "",
    "Prompt values": lines(values),
    Parameters: lines(parameters),
    Tools: (tools as Tool[]).map(json).join("\n"),
  };
}

export function Difference({ before, after }: { before: Configuration; after: Configuration }) {
  const was = textsOf(before);
  const parts = Object.entries(textsOf(after)).filter(([part, text]) => text || was[part]);
  const changed = parts.filter(([part, text]) => text !== was[part]);
  const same = parts.filter(([part, text]) => text === was[part]).map(([part]) => part.toLowerCase());
  return (
    <>
      {changed.map(([part, text]) => (
        <div key={part} className="stack tight">
          <h3>{part}</h3>
          {part === "Model" ? (
            <p>
              From <code>{was[part]}</code> to <code>{text}</code>
            </p>
          ) : (
            <Diff before={was[part] ?? ""} after={text} />
          )}
        </div>
      ))}
      {same.length > 0 && <p className="muted">The same in both: {same.join(", ")}.</p>}
    </>
  );
}

export function Contents({ of }: { of: Configuration }) {
  const { model, endpoint, prompt, values, parameters } = of;
  const tools = of.tools as Tool[];
  const listed = (pairs: unknown) =>
    lines(pairs) ? <span className="said mono">{lines(pairs)}</span> : null;
  return (
    <>
      <Facts
        of={{
          ...(endpoint ? endpointFacts(endpoint) : { Model: model }),
          Parameters: listed(parameters),
          "Prompt values": listed(values),
        }}
      />
      {prompt && (
        <div className="stack tight">
          <h3>Prompt</h3>
          <Code text={prompt} />
        </div>
      )}
      {tools.length > 0 && (
        <div className="stack tight">
          <h3>Tools</h3>
          {tools.map((tool) => (
            <details key={tool.name}>
              <summary>
                <span className="mono">{tool.name}</span> <span className="muted">{tool.description}</span>
              </summary>
              <Code text={json(tool)} />
            </details>
          ))}
        </div>
      )}
    </>
  );
}
