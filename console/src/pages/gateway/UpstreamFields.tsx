import { Checkbox, Input } from "../../ui/fields";
import type { Values } from "../../ui/values";
import type { Upstream } from "./upstreams";

export const readPrice = (values: Values) => ({
  input: values.text("input"),
  cachedInput: values.optional("cachedInput"),
  output: values.text("output"),
});

export const readTimeouts = (values: Values) => ({
  timeoutSeconds: values.number("timeoutSeconds"),
  idleSeconds: values.number("idleSeconds"),
});

export const readSettings = (values: Values) => ({
  apiKey: values.optional("apiKey"),
  keyHeader: values.optional("keyHeader"),
  asksForUsage: values.checked("asksForUsage"),
  ...readTimeouts(values),
});

export const readUpstream = (values: Values) => ({
  baseUrl: values.text("baseUrl"),
  model: values.text("model"),
  price: readPrice(values),
  settings: readSettings(values),
});

/** With `editing`, it leaves out the URL and the model, since changing either makes another upstream. */
export function UpstreamFields({ editing }: { editing?: Upstream }) {
  return (
    <>
      {!editing && <AddressFields />}
      <Input
        label="API key"
        name="apiKey"
        type="password"
        autoComplete="new-password"
        hint={
          editing?.hasKey ? "Leave it empty to keep the stored key." : "It is sealed, and never shown again."
        }
      />
      <PriceFields price={editing?.price} />
      <details>
        <summary>Timeouts and headers</summary>
        <div className="stack">
          <Timeouts editing={editing} />
          <Input
            label="Key header"
            name="keyHeader"
            defaultValue={editing?.keyHeader}
            hint="By default the key goes as a bearer token, or in api-key for Azure."
          />
          <Checkbox
            label="Ask for usage on streams"
            name="asksForUsage"
            defaultChecked={editing?.asksForUsage ?? true}
            hint="Without usage, a request's cost is unknown. Your client does not see the extra event."
          />
        </div>
      </details>
    </>
  );
}

export function AddressFields({
  baseUrl,
  model,
  example = "https://api.openai.com/v1",
}: {
  baseUrl?: string;
  model?: string;
  example?: string;
}) {
  return (
    <>
      <Input
        label="Base URL"
        name="baseUrl"
        type="url"
        required
        defaultValue={baseUrl}
        placeholder={example}
        hint="Any OpenAI-compatible API. It must be https and public, unless the operator allows its host."
      />
      <Input label="Model" name="model" required defaultValue={model} hint="As the provider names it." />
    </>
  );
}

export function PriceFields({ price }: { price?: Upstream["price"] }) {
  const rate = { type: "number", min: 0, step: "any" };
  return (
    <fieldset className="stack tight">
      <legend>Your price, in dollars per million tokens</legend>
      <div className="columns narrow">
        <Input label="Input" name="input" {...rate} required defaultValue={price?.input} />
        <Input
          label="Cached input"
          name="cachedInput"
          {...rate}
          placeholder="As input"
          defaultValue={price?.cachedInput ?? ""}
        />
        <Input label="Output" name="output" {...rate} required defaultValue={price?.output} />
      </div>
      <small>Enter what you are billed. The cost gate goes by it.</small>
    </fieldset>
  );
}

export function Timeouts({ editing }: { editing?: Upstream }) {
  const seconds = { type: "number", min: 1, max: 3600 };
  const isApart = editing && editing.idleSeconds !== editing.timeoutSeconds;
  return (
    <div className="columns narrow">
      <Input
        label="Timeout (s)"
        name="timeoutSeconds"
        {...seconds}
        defaultValue={editing?.timeoutSeconds}
        hint="For an answer, or a stream's first event."
      />
      <Input
        label="Idle timeout (s)"
        name="idleSeconds"
        {...seconds}
        placeholder={isApart ? undefined : "The same"}
        defaultValue={isApart ? editing.idleSeconds : ""}
        hint="For each later event."
      />
    </div>
  );
}
