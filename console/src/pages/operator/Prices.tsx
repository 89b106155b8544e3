import { act } from "../../api/client";
import { graphql, type ResultOf } from "../../api/graphql";
import { FormDialog } from "../../ui/actions";
import { count, day, exactDollars } from "../../ui/format";
import { Table } from "../../ui/Table";
import { ADD_MODEL } from "./AddModel";
import { PriceFields, priceOf } from "./PriceFields";

export const LIST_PRICE = graphql(`
  fragment ListPriceParts on ListPrice {
    origin
    effectiveAt
    tiers {
      aboveInputTokens
      input
      cachedInput
      cacheWrite
      output
    }
  }
`);

type Price = ResultOf<typeof LIST_PRICE>;

const originOf = (price: Price) => (price.origin === "OPERATOR" ? "Set by you" : "Published");
// A published price whose start nobody recorded is dated at the beginning of time.
const startOf = (price: Price) => (Date.parse(price.effectiveAt) > 0 ? day(price.effectiveAt) : null);
const cacheRate = (rate: string | null) => (rate === null ? "As input" : exactDollars(rate));

export function ListPrice({ price }: { price: Price | null }) {
  const base = price?.tiers[0];
  if (!base) return "Unknown";
  const start = startOf(price);
  return (
    <>
      <p>
        {exactDollars(base.input)} in
        {base.cachedInput !== null && `, ${exactDollars(base.cachedInput)} cached`},{" "}
        {exactDollars(base.output)} out
      </p>
      <small>
        {originOf(price)}
        {start && `, from ${start}`}
        {price.tiers.length > 1 && ". Long inputs have other rates."}
      </small>
    </>
  );
}

export function Prices({ name, history }: { name: string; history: Price[] }) {
  const rows = history.toReversed().flatMap((price) => price.tiers.map((tier) => ({ price, ...tier })));
  return (
    <FormDialog
      label="Prices"
      title={`Prices of ${name}`}
      submit="Set the price"
      look="quiet"
      wide
      onSubmit={async (values) =>
        act(ADD_MODEL, { model: { name, price: priceOf(values), skipToolProbe: true } })
      }
    >
      {rows.length ? (
        <Table
          label="Price history"
          rows={rows}
          rowKey={(_, at) => at}
          columns={[
            {
              head: "From",
              cell: (row) => (
                <>
                  {startOf(row.price) ?? "The start"}{" "}
                  {row.aboveInputTokens > 0 && <small>over {count(row.aboveInputTokens)} input tokens</small>}
                </>
              ),
            },
            { head: "Origin", cell: (row) => originOf(row.price) },
            { head: "Input", kind: "number", cell: (row) => exactDollars(row.input) },
            { head: "Cache read", kind: "number", cell: (row) => cacheRate(row.cachedInput) },
            { head: "Cache write", kind: "number", cell: (row) => cacheRate(row.cacheWrite) },
            { head: "Output", kind: "number", cell: (row) => exactDollars(row.output) },
          ]}
        />
      ) : (
        <p>It has no price, so its cost reads unknown.</p>
      )}
      <PriceFields name="A new price" required />
      <p className="muted">
        It applies from now, and outranks every published price, later ones too. Workspaces whose current
        model this is are billed by it, unless they have invoice prices.
      </p>
    </FormDialog>
  );
}
