import { useState } from "react";
import { Link } from "wouter";
import { act } from "../../api/client";
import { graphql } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { paths } from "../../paths";
import { useAgents } from "../../shell/agents";
import { FormDialog } from "../../ui/actions";
import { Input, Select } from "../../ui/fields";
import { useHold } from "../../ui/Form";
import { words } from "../../ui/format";
import { Empty, Loaded } from "../../ui/Loaded";
import type { Values } from "../../ui/values";
import { IntervalField, serviceName } from "./services";

const CONNECTORS = graphql(`
  query Connectors {
    connectors {
      name
      defaultUrl
      settings {
        name
        description
        required
      }
    }
  }
`);
const CREATE = graphql(`
  mutation CreateConnection($agent: String!, $connection: ConnectionInput!) {
    createConnection(agent: $agent, connection: $connection) {
      __typename
    }
  }
`);

function create(values: Values) {
  const since = values.optional("since");
  const settings = values.all("setting").map((name) => ({ name, value: values.text(`setting.${name}`) }));
  return act(CREATE, {
    agent: values.text("agent"),
    connection: {
      connector: values.text("connector"),
      apiKey: values.text("key"),
      settings: settings.filter(({ value }) => value),
      url: values.optional("url"),
      since: since && `${since}T00:00:00Z`,
      intervalSeconds: values.number("interval"),
    },
  });
}

export function AddConnection() {
  return (
    <FormDialog
      label="Add a connection"
      submit="Check and connect"
      look="primary"
      needs="ADMIN"
      onSubmit={create}
    >
      <Fields />
    </FormDialog>
  );
}

function Fields() {
  const agents = useAgents();
  useHold(!agents.data?.length);
  return (
    <Loaded read={agents}>
      {(all) =>
        all.length ? (
          <>
            <Select
              label="Agent"
              name="agent"

              choices={all.map(({ uid, name }) => [uid, name])}
            />
            <ServiceFields />
          </>
        ) : (
          <Empty title="A connection belongs to an agent">
            <Link href={paths.newAgent}>Add an agent first</Link>
          </Empty>
        )
      }
    </Loaded>
  );
}

function ServiceFields() {
  const read = useRead(CONNECTORS, {});
  const [chosen, choose] = useState("");
  useHold(!read.data?.connectors.length);
  return (
    <Loaded read={read}>
      {({ connectors }) => {
        const service = connectors.find(({ name }) => name === chosen) ?? connectors[0];
        if (!service) return <Empty title="No service is installed">Ask the operator for a plugin.</Empty>;
        const settings = (areRequired: boolean) =>
          service.settings
            .filter(({ required }) => required === areRequired)
            .map(({ name, description, required }) => (
              <div key={name}>
                <input type="hidden" name="setting" value={name} />
                <Input label={words(name)} name={`setting.${name}`} required={required} hint={description} />
              </div>
            ));
        return (
          <>
            <Select
              label="Service"
              name="connector"
              value={service.name}
              onChange={(event) => choose(event.target.value)}
              choices={connectors.map(({ name }) => [name, serviceName(name)])}
            />
            {/* Keyed, so that one service's key is never sent to another. */}
            <div className="stack" key={service.name}>
              <Input
                label="API key"
                name="key"
                type="password"
                autoComplete="new-password"
                required
                hint={`From ${serviceName(service.name)}. It is stored sealed, and never shown again.`}
              />
              {settings(true)}
              <Input
                label="Import from"
                name="since"
                type="date"
                hint="Leave it empty for the last 30 days."
              />
              <details>
                <summary>More settings</summary>
                <div className="stack">
                  {settings(false)}
                  <Input
                    label="URL"
                    name="url"
                    placeholder={service.defaultUrl}
                    hint="For another region, or a server of your own."
                  />
                  <IntervalField />
                </div>
              </details>
            </div>
          </>
        );
      }}
    </Loaded>
  );
}
