import { count, dollars } from "../../ui/format";
import type { Estimate, Gate } from "./status";

type Unit = Gate["unit"];

/** A rate that is above zero is never written as zero. */
function hundredths(rate: number): string {
  const size = Math.abs(rate * 100);
  return size > 0 && size < 0.05 ? size.toPrecision(1) : size.toFixed(1);
}

export const points = (rate: number): string => `${hundredths(rate)} points`;

/** A setting, such as `0.025`, as the percentage that was typed. */
export const asPercentage = (fraction: string | number): number =>
  Number((Number(fraction) * 100).toFixed(4));

export function written(value: number, unit: Unit): string {
  if (unit === "DOLLARS") return dollars(value);
  return unit === "RATE" ? `${hundredths(value)}%` : `${count(value)} ms`;
}

function between({ low, high }: Estimate, write: (value: number) => string, ending = ""): string {
  if (low !== null && high !== null) return `${write(low)} to ${write(high)}${ending}`;
  if (low !== null) return `${write(low)}${ending} or more`;
  return high === null ? "no interval yet" : `${write(high)}${ending} or less`;
}

export function interval(estimate: Estimate, unit: Unit): string {
  if (unit === "MILLISECONDS") return between(estimate, count, " ms");
  return between(estimate, (value) => written(value, unit));
}

/** The interval of the candidate's difference from the current model. */
export function difference(estimate: Estimate, unit: Unit): string {
  const sign = (value: number) => (value < 0 ? "−" : value > 0 ? "+" : "");
  return unit === "RATE"
    ? between(estimate, (value) => sign(value) + hundredths(value), " points")
    : between(estimate, (value) => sign(value) + written(Math.abs(value), unit));
}
