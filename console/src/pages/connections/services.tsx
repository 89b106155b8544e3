import { Select } from "../../ui/fields";
import { plural, words } from "../../ui/format";

const INTERVALS = [60, 300, 900, 3600, 21_600, 86_400];

export const serviceName = (connector: string) =>
  connector === "langsmith" ? "LangSmith" : words(connector);

export function interval(seconds: number): string {
  if (seconds % 3600 === 0) return plural(seconds / 3600, "hour");
  return seconds % 60 === 0 ? plural(seconds / 60, "minute") : plural(seconds, "second");
}

export function IntervalField({ seconds = 300 }: { seconds?: number }) {
  const offered = [...new Set([...INTERVALS, seconds])].toSorted((a, b) => a - b);
  return (
    <Select
      label="Sync every"
      name="interval"
      defaultValue={seconds}
      choices={offered.map((each) => [String(each), interval(each)])}
    />
  );
}
