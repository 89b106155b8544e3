import { Link } from "wouter";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { useMay } from "../../shell/viewer";
import { useAddressState } from "../../ui/address";
import { Section } from "../../ui/Page";
import { shellQuoted, Snippet } from "../../ui/Snippet";

function waysFor(agent: string) {
  const { origin } = location;
  const url = `export DUET_URL=${shellQuoted(origin)}`;
  return [
    {
      key: "",
      name: "A file",
      label: "Import a log or an export",
      text: `${url}\nduetmachines import --agent ${agent} traces.jsonl`,
    },
    {
      key: "python",
      name: "Python",
      label: `Record OpenAI calls, with DUET_URL set to ${origin}`,
      text: `from duet_sdk import Duet, conversation
from openai import OpenAI

duet = Duet("${agent}")
client = duet.wrap_openai(OpenAI())

with conversation("c-1"):
    client.chat.completions.create(model="gpt-4o", messages=[{"role": "user", "content": "Hello"}])
duet.end("c-1")`,
    },
    {
      key: "otel",
      name: "OpenTelemetry",
      label: "Point your exporter at Duet",
      text: `export OTEL_EXPORTER_OTLP_ENDPOINT=${shellQuoted(`${origin}/api/agents/${agent}/otlp`)}
export OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf
export OTEL_EXPORTER_OTLP_HEADERS="Authorization=Bearer%20$DUET_API_KEY"`,
    },
    {
      key: "http",
      name: "HTTP",
      label: "Post one conversation, or a list",
      text: `curl ${shellQuoted(`${origin}/api/agents/${agent}/conversations`)} \\
  -H "Authorization: Bearer $DUET_API_KEY" -H "Content-Type: application/json" \\
  -d '{"id": "ticket-1", "ended": true, "messages": [
    {"role": "user", "content": "When do you open?"},
    {"role": "assistant", "content": "At 8.", "model": "gpt-4o",
     "usage": {"prompt_tokens": 410, "completion_tokens": 4}}]}'`,
    },
  ];
}

export function Sending() {
  const { uid } = useAgent();
  const [chosen, choose] = useAddressState("by");
  const isAdmin = useMay("ADMIN");
  const ways = waysFor(uid);
  const way = ways.find((each) => each.key === chosen) ?? ways[0];
  return (
    <div className="card">
      <Section
        title="No conversations yet"
        about="Send some in any of these ways, and they will appear here by themselves."
      >
        <div className="row" role="group" aria-label="Ways to send">
          {ways.map((each) => (
            <button key={each.key} type="button" aria-pressed={each === way} onClick={() => choose(each.key)}>
              {each.name}
            </button>
          ))}
        </div>
        {way && <Snippet key={way.key} label={way.label} text={way.text} />}
        <p>
          Each needs an API key in <code>DUET_API_KEY</code>.{" "}
          {isAdmin ? <Link href={paths.keys}>Create a key</Link> : "An owner or an admin can create one."}
        </p>
        <p className="muted">
          Already on LangSmith, Braintrust or Vapi? <Link href={paths.connections}>Add a connection</Link>.
          What <Link href={paths.gateway(uid)}>the gateway</Link> serves arrives here too.
        </p>
      </Section>
    </div>
  );
}
