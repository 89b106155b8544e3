import { useAddressState } from "../../ui/address";
import { Section } from "../../ui/Page";
import { shellQuoted, Snippet } from "../../ui/Snippet";

const python = (url: string) => `import os

from openai import OpenAI

client = OpenAI(base_url=${JSON.stringify(url)}, api_key=os.environ["DUET_GATEWAY_KEY"])
answer = client.chat.completions.create(
    model="any",  # Duet chooses the model
    messages=[{"role": "user", "content": "Hello"}],
    extra_headers={"Duet-Conversation-Id": "chat-1"},
)`;

const javascript = (url: string) => `import OpenAI from "openai";

const client = new OpenAI({ baseURL: ${JSON.stringify(url)}, apiKey: process.env.DUET_GATEWAY_KEY });
const answer = await client.chat.completions.create(
  { model: "any", messages: [{ role: "user", content: "Hello" }] },
  { headers: { "Duet-Conversation-Id": "chat-1" } },
);`;

const curl = (url: string) => `curl ${shellQuoted(`${url}/chat/completions`)} \\
  -H "Authorization: Bearer $DUET_GATEWAY_KEY" \\
  -H "Duet-Conversation-Id: chat-1" \\
  -H "Content-Type: application/json" \\
  -d '{"model": "any", "messages": [{"role": "user", "content": "Hello"}]}'`;

const SNIPPETS = new Map([
  ["Python", python],
  ["JavaScript", javascript],
  ["curl", curl],
]);

export function Client({ baseUrl }: { baseUrl: string }) {
  const [asked, choose] = useAddressState("client");
  const chosen = SNIPPETS.has(asked) ? asked : "Python";
  return (
    <Section
      title="Your client"
      about={
        <>
          Change its URL and key, and send your own id for the conversation as{" "}
          <code>Duet-Conversation-Id</code> on every request.
        </>
      }
      actions={[...SNIPPETS.keys()].map((name) => (
        <button key={name} type="button" aria-pressed={name === chosen} onClick={() => choose(name)}>
          {name}
        </button>
      ))}
    >
      <Snippet label={chosen} text={(SNIPPETS.get(chosen) ?? python)(baseUrl)} />
    </Section>
  );
}
