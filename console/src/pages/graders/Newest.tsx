import { Input } from "../../ui/fields";

/** Limits a job to so many conversations. Null is all of them. */
export function Newest({ onChange }: { onChange: (most: number | null) => void }) {
  return (
    <Input
      label="Only the newest"
      type="number"
      min={1}
      max={1_000_000}
      placeholder="All of them"
      onChange={({ target }) => onChange(target.value && target.validity.valid ? target.valueAsNumber : null)}
    />
  );
}
