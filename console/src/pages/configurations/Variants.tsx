import { useLocation } from "wouter";
import { act } from "../../api/client";
import { graphql } from "../../api/graphql";
import { useAgent } from "../../shell/AgentFrame";
import { useModels } from "../../shell/models";
import { FormDialog } from "../../ui/actions";
import { Input, Select, TextArea } from "../../ui/fields";
import { json } from "../../ui/format";
import type { Values } from "../../ui/values";
import { Difference } from "./Contents";
import { exact, jsonIn } from "./exactJson";
import { differenceOf, type Configuration } from "./naming";

const ADD = graphql(`
  mutation AddConfiguration($agent: String!, $configuration: JSON!, $key: String) {
    addConfiguration(agent: $agent, configuration: $configuration, endpointKey: $key) {
      ... on Configuration {
        uid
      }
    }
  }
`);
const MAKE_LIVE = graphql(`
  mutation MakeConfigurationLive($uid: ID!) {
    makeConfigurationLive(uid: $uid) {
      __typename
    }
  }
`);

const JSON_FIELDS = [
  ["parameters", "Parameters"],
  ["values", "Prompt values"],
  ["tools", "Tools"],
] as const;

export function MakeLive({ configuration, live }: { configuration: Configuration; live?: Configuration }) {
  const agent = useAgent();
  return (
    <FormDialog
      label="Make live"
      title={`Make configuration ${configuration.number} live?`}
      look="quiet"
      wide
      onSubmit={() => act(MAKE_LIVE, { uid: configuration.uid })}
    >
      <p>
        Checks and the deploy gate then run on it, and checks of the present one stop counting.
        {agent.kind === "HOSTED" &&
          " To move to another model and count the savings, use Switch live on a check that passed."}
      </p>
      {live && <Difference before={live} after={configuration} />}
    </FormDialog>
  );
}

function written(values: Values, isEndpoint: boolean) {
  const shared = Object.fromEntries(JSON_FIELDS.map(([name, label]) => [name, jsonIn(values, name, label)]));
  if (!isEndpoint) return { model: values.text("model"), prompt: values.raw("prompt"), ...shared };
  const endpoint = {
    url: values.text("url"),
    contract: values.text("contract"),
    model: values.optional("model"),
    concurrency: values.number("concurrency"),
    timeout_seconds: values.number("timeout"),
  };
  return { endpoint, ...shared };
}

export function AddVariant({ from }: { from: Configuration }) {
  const agent = useAgent();
  const [, navigate] = useLocation();
  async function add(values: Values) {
    const configuration = exact(written(values, !!from.endpoint));
    const { uid } = await act(ADD, { agent: agent.uid, configuration, key: values.optional("key") });
    navigate(differenceOf(agent.uid, uid));
  }
  return (
    <FormDialog
      label="Add a variant"
      title={`Add a variant of configuration ${from.number}`}
      submit="Add"
      wide
      onSubmit={add}
    >
      <p className="muted">It is added beside the live one, to be compared or checked.</p>
      {from.endpoint ? <EndpointFields endpoint={from.endpoint} /> : <HostedFields from={from} />}
      <details>
        <summary>Parameters, prompt values and tools</summary>
        <div className="stack">
          {JSON_FIELDS.map(([name, label]) => (
            <TextArea
              key={name}
              label={label}
              hint="As JSON."
              name={name}
              className="mono"
              rows={name === "tools" ? 10 : 3}
              defaultValue={json(from[name])}
            />
          ))}
        </div>
      </details>
    </FormDialog>
  );
}

function HostedFields({ from }: { from: Configuration }) {
  const catalog = useModels().data?.map(({ name }) => name) ?? [];
  const own = from.model ?? "";
  return (
    <>
      <Select label="Model" name="model" defaultValue={own} choices={[...new Set([own, ...catalog])]} />
      <TextArea
        label="Prompt"
        name="prompt"
        className="mono"
        rows={12}
        required
        defaultValue={from.prompt ?? ""}
      />
    </>
  );
}

function EndpointFields({ endpoint }: { endpoint: NonNullable<Configuration["endpoint"]> }) {
  return (
    <>
      <Input label="URL" name="url" type="url" required defaultValue={endpoint.url} />
      <div className="columns narrow">
        <Select
          label="Contract"
          name="contract"
          defaultValue={endpoint.contract.toLowerCase()}
          choices={[
            ["chat_completions", "Chat Completions"],
            ["duet", "Duet"],
          ]}
        />
        <Input label="Model" name="model" defaultValue={endpoint.model ?? ""} />
        <Input
          label="Calls at once"
          name="concurrency"
          type="number"
          min={1}
          defaultValue={endpoint.concurrency ?? ""}
          placeholder="The default"
        />
        <Input
          label="Timeout in seconds"
          name="timeout"
          type="number"
          min={1}
          defaultValue={endpoint.timeoutSeconds ?? ""}
          placeholder="The default"
        />
      </div>
      <Input
        label="Key"
        name="key"
        type="password"
        hint="Left empty, the live one's key is used if the host is the same."
      />
    </>
  );
}
