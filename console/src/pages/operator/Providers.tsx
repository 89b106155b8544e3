import { Link } from "wouter";
import { act } from "../../api/client";
import { graphql, type ResultOf } from "../../api/graphql";
import { usePages } from "../../api/reading";
import { paths } from "../../paths";
import { FormDialog } from "../../ui/actions";
import { Input, Select } from "../../ui/fields";
import { count, plural } from "../../ui/format";
import { Paged } from "../../ui/Loaded";
import { Prose } from "../../ui/Notice";
import { Page } from "../../ui/Page";
import { Badge } from "../../ui/Status";
import { Table } from "../../ui/Table";
import { Time } from "../../ui/Time";
import { Refresh } from "./Refresh";

const PROVIDERS = graphql(`
  query Providers($after: String) {
    providers(after: $after) {
      nodes {
        uid
        name
        isOn
        hasStoredKey
        keyVariable
        concurrency
        timeoutSeconds
        listFormat
        listReadAt
        listFailedAt
        listError
      }
      pageInfo {
        hasNextPage
        endCursor
      }
      totalCount
    }
  }
`);
const UPDATE = graphql(`
  mutation UpdateProvider($provider: String!, $settings: ProviderSettingsInput!) {
    updateProvider(provider: $provider, settings: $settings) {
      __typename
    }
  }
`);

type Provider = ResultOf<typeof PROVIDERS>["providers"]["nodes"][number];

const FORMATS: Record<Provider["listFormat"], string> = {
  NONE: "Do not read it",
  OPENAI: "OpenAI's format",
  GOOGLE: "Google's format",
  TOGETHER: "Together's format",
  TOGETHER_V1: "Together's older format",
};

export const useProviders = () => usePages(PROVIDERS, {}, (result) => result.providers);

export function Providers() {
  return (
    <Page
      title="Providers"
      about={
        <>
          Where the catalog's models are called. For another, <Link href={paths.catalog}>add a model</Link> at
          its URL.
        </>
      }
      actions={<Refresh />}
    >
      <Paged pages={useProviders()} empty={null}>
        {(rows) => (
          <Table
            label="Providers"
            rows={rows}
            rowKey={(provider) => provider.uid}
            columns={[
              { head: "Provider", cell: (provider) => <span className="strong said">{provider.name}</span> },
              {
                head: "Status",
                cell: (provider) => (provider.isOn ? <Badge tone="good">On</Badge> : <Badge>Off</Badge>),
              },
              { head: "Key", cell: (provider) => <Key provider={provider} /> },
              {
                head: "Limits",
                cell: ({ concurrency, timeoutSeconds }) => (
                  <>
                    <p className="nowrap">{plural(concurrency, "call")} at once</p>
                    <small className="nowrap">{count(timeoutSeconds)} s timeout</small>
                  </>
                ),
              },
              { head: "List of models", cell: (provider) => <ListState provider={provider} /> },
              {
                head: "Actions",
                kind: "actions",
                cell: (provider) => (
                  <>
                    {provider.isOn && provider.listFormat !== "NONE" && <Refresh provider={provider.uid} />}
                    <Edit provider={provider} />
                  </>
                ),
              },
            ]}
          />
        )}
      </Paged>
    </Page>
  );
}

function Key({ provider: { hasStoredKey, keyVariable, isOn } }: { provider: Provider }) {
  if (hasStoredKey) return "Stored";
  if (!keyVariable) return "None";
  return (
    <>
      {isOn ? "From" : "Store one, or set"} <code className="nowrap">{keyVariable}</code>
    </>
  );
}

function ListState({ provider }: { provider: Provider }) {
  if (provider.listFormat === "NONE") return <span className="muted">None to read</span>;
  return (
    <>
      {provider.listError && (
        <p>
          <Badge tone="bad">Failed</Badge> <Time at={provider.listFailedAt} />:{" "}
          <Prose text={provider.listError} />
        </p>
      )}
      {provider.listReadAt ? (
        <>
          Read <Time at={provider.listReadAt} />
        </>
      ) : (
        !provider.listError && <span className="muted">Not read yet</span>
      )}
    </>
  );
}

function Edit({ provider }: { provider: Provider }) {
  return (
    <FormDialog
      label="Edit"
      title={`Edit ${provider.name}`}
      submit="Save"
      look="quiet"
      onSubmit={(values) =>
        act(UPDATE, {
          provider: provider.uid,
          settings: {
            apiKey: values.optional("key"),
            concurrency: values.number("concurrency"),
            timeoutSeconds: values.number("timeout"),
            listFormat: values.text("format") as Provider["listFormat"],
          },
        })
      }
    >
      <Input
        label="New API key"
        name="key"
        type="password"
        autoComplete="new-password"
        hint="It is stored sealed, and never shown again. Leave it empty for no change."
      />
      <Input
        label="Calls at once"
        name="concurrency"
        type="number"
        min={1}
        max={1000}
        required
        defaultValue={provider.concurrency}
        hint="Use 1 for a server that answers one request at a time, or its queue will count as latency."
      />
      <Input
        label="Timeout, in seconds"
        name="timeout"
        type="number"
        min={1}
        max={3600}
        required
        defaultValue={provider.timeoutSeconds}
      />
      <Select
        label="List of models"
        name="format"
        defaultValue={provider.listFormat}
        choices={Object.entries(FORMATS)}
        hint="Read daily, for new models, prices and shutdown dates."
      />
    </FormDialog>
  );
}
