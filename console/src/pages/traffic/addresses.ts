import { paths } from "../../paths";

export const FILTERS = [
  "search",
  "show",
  "failed",
  "signal",
  "outcome",
  "happened",
  "from",
  "to",
  "intent",
  "model",
  "source",
  "step",
] as const;
export type FilterName = (typeof FILTERS)[number];

export const filteredPath = (agent: string, filters: Partial<Record<FilterName, string>>) =>
  `${paths.traffic(agent)}?${new URLSearchParams(filters)}`;

export const signalsPath = (agent: string) => `${paths.traffic(agent)}/signals`;
