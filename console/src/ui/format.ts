/** Figures as people read them. Null is unknown, never zero. */

const UNKNOWN = "unknown";
const LOCALE = "en-US";
const USD = { style: "currency", currency: "USD", signDisplay: "negative" } as const;

type Maybe<T> = T | null | undefined;
// Intl reads a numeric string exactly, where `Number` would round it to binary first.
const exactly = (value: string | number) => value as number;

function formatter(options: Intl.NumberFormatOptions): (value: Maybe<string | number>) => string {
  const format = new Intl.NumberFormat(LOCALE, options);
  return (value) => (value == null ? UNKNOWN : format.format(exactly(value)));
}

/** To the cent: for bills, savings and totals. */
export const cents = formatter(USD);
/** With every digit that it has: for prices and unrounded amounts. */
export const exactDollars = formatter({ ...USD, maximumFractionDigits: 20 });
export const count = formatter({ maximumFractionDigits: 0 });
/** Of a fraction. */
export const percent = formatter({ style: "percent", maximumFractionDigits: 1, signDisplay: "negative" });
const small = formatter({ ...USD, minimumSignificantDigits: 2, maximumSignificantDigits: 3 });

/** For a cost that may be a fraction of a cent. */
export function dollars(value: Maybe<string | number>): string {
  const size = Math.abs(Number(value));
  return size > 0 && size < 0.1 ? small(value) : cents(value);
}

export function duration(milliseconds: Maybe<number>): string {
  if (milliseconds == null) return UNKNOWN;
  return Math.abs(milliseconds) < 1000
    ? `${count(milliseconds)} ms`
    : `${(milliseconds / 1000).toFixed(2)} s`;
}

export function pValue(p: Maybe<number>): string {
  if (p == null) return "–";
  return p < 0.001 ? "< 0.001" : p.toFixed(3);
}

export function plural(number: number, one: string, many = `${one}s`): string {
  return `${count(number)} ${number === 1 ? one : many}`;
}

/** `NOT_REACHED` and `time_to_first_token`, as a sentence would begin with them. */
export function words(name: string): string {
  return name.charAt(0).toUpperCase() + name.slice(1).toLowerCase().replaceAll("_", " ");
}

const MONTH = new Intl.DateTimeFormat(LOCALE, { month: "long", year: "numeric", timeZone: "UTC" });
const DAY = new Intl.DateTimeFormat(LOCALE, { dateStyle: "medium", timeZone: "UTC" });

/** Of `2026-11`. */
export const month = (name: string): string => MONTH.format(new Date(`${name}-01T00:00Z`));
/** In UTC, as months and plans are. */
export const day = (at: string): string => DAY.format(new Date(at));
export const json = (value: unknown): string => JSON.stringify(value, null, 2);
