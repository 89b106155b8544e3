import { invalid } from "../../api/refusals";
import { Input } from "../../ui/fields";
import type { Values } from "../../ui/values";

/** Money is typed and sent as text, so that it is never rounded. */
export const DECIMAL = {
  inputMode: "decimal",
  pattern: String.raw`\d+(\.\d+)?`,
  title: "A plain number, such as 2.50",
} as const;

/** Null when none of its fields is filled in. */
export function priceOf(values: Values) {
  const input = values.optional("input");
  const cachedInput = values.optional("cachedInput");
  const output = values.optional("output");
  if (input && output) return { input, cachedInput, output };
  if (input || cachedInput || output)
    throw invalid("A price needs both an input and an output rate.", "Fill in both.");
  return null;
}

export function PriceFields({ name, required = false }: { name: string; required?: boolean }) {
  return (
    <fieldset className="stack tight">
      <legend>{name}, in dollars per million tokens</legend>
      <div className="columns narrow">
        <Input label="Input" name="input" required={required} {...DECIMAL} />
        <Input label="Cached input" name="cachedInput" {...DECIMAL} />
        <Input label="Output" name="output" required={required} {...DECIMAL} />
      </div>
      <small>
        For $2.50 a million tokens, type 2.50. Without a cached rate, cached tokens cost as much as input.
      </small>
    </fieldset>
  );
}
