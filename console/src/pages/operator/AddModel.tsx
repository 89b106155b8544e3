import { useState } from "react";
import { act } from "../../api/client";
import { graphql } from "../../api/graphql";
import { useWhole } from "../../api/reading";
import { FormDialog } from "../../ui/actions";
import { Checkbox, Input, Select } from "../../ui/fields";
import { useHold } from "../../ui/Form";
import { Loaded } from "../../ui/Loaded";
import type { Values } from "../../ui/values";
import { PriceFields, priceOf } from "./PriceFields";
import { useProviders } from "./Providers";

export const ADD_MODEL = graphql(`
  mutation AddModel($model: AddModelInput!) {
    addModel(model: $model) {
      __typename
    }
  }
`);

async function add(values: Values) {
  return act(ADD_MODEL, {
    model: {
      name: values.text("name"),
      provider: values.optional("provider"),
      baseUrl: values.optional("url"),
      servedAs: values.optional("servedAs"),
      price: priceOf(values),
      skipToolProbe: values.checked("skip"),
      settings: { apiKey: values.optional("key") },
    },
  });
}

export function AddModel({ listed }: { listed?: { name: string; providerName: string | null } }) {
  return (
    <FormDialog
      label={listed ? "Add" : "Add a model"}
      title={listed && `Add ${listed.name}`}
      submit="Add to the catalog"
      look={listed ? "quiet" : "primary"}
      onSubmit={add}
    >
      <p className="muted">
        Duet first tests that the model can call a tool. Once it is added, every agent that watches releases
        is checked on it.
      </p>
      <Input
        label="Name"
        name="name"
        required
        defaultValue={listed?.name}
        hint="A name that is already in the catalog updates or replaces that model."
      />
      <ProviderFields listedBy={listed?.providerName ?? ""} />
      <Checkbox label="Skip the tool probe" name="skip" />
      <details>
        <summary>Price and more</summary>
        <div className="stack">
          <p className="muted">
            Without a price of your own, the published one applies. With neither, its cost is unknown.
          </p>
          <PriceFields name="Your price" />
          <Input label="Name at the provider" name="servedAs" hint="If it differs from the name above." />
        </div>
      </details>
    </FormDialog>
  );
}

function ProviderFields({ listedBy }: { listedBy: string }) {
  const providers = useWhole(useProviders());
  const [chosen, choose] = useState(listedBy);
  useHold(!providers.data);
  return (
    <Loaded read={providers}>
      {(all) => {
        const provider = all.find(({ name }) => name === chosen);
        const needsKey = provider?.isOn === false;
        return (
          <>
            <Select
              label="Provider"
              name="provider"
              value={chosen}
              onChange={(event) => choose(event.target.value)}
              choices={[["", "A new one, by its URL"], ...all.map(({ name }) => name)]}
            />
            {!provider && (
              <Input
                label="Base URL"
                name="url"
                type="url"
                required
                hint="Any OpenAI-compatible API. It often ends in /v1."
              />
            )}
            <Input
              key={chosen}
              label="API key"
              name="key"
              type="password"
              autoComplete="new-password"
              required={needsKey}
              hint={`${needsKey ? "This provider has none yet." : "Only if it needs one that Duet lacks."} It is stored sealed, and never shown again.`}
            />
          </>
        );
      }}
    </Loaded>
  );
}
