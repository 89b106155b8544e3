import { cents, count, day, exactDollars } from "../../ui/format";

interface Rates {
  input: string;
  cachedInput: string | null;
  output: string;
}

/** Months and plans go by UTC, so their moments are not shown in the reader's zone. */
export const utc = (at: string) => `${day(at)}, ${new Date(at).toISOString().slice(11, 16)} UTC`;

export const percentage = (value: string) => `${Number(value)}%`;

export const monthly = (limit: number | null) => (limit === null ? "Unlimited" : `${count(limit)} a month`);

export const minimumOf = (amount: string) => (Number(amount) ? `${cents(amount)} a month` : "None");

export function describeRates({ input, cachedInput, output }: Rates): string {
  const cached = cachedInput === null ? "" : `, ${exactDollars(cachedInput)} cached input`;
  return `${exactDollars(input)} input${cached}, ${exactDollars(output)} output per million tokens`;
}
