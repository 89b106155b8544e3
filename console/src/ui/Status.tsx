import type { ReactNode } from "react";
import { words } from "./format";

export type Tone = "good" | "bad" | "warn" | "busy" | "plain";

/** Each tone has a shape as well as a colour. */
const MARKS: Record<Tone, string> = {
  good: "M3 8.500l3.200 3.200L13 4.800",
  bad: "M4 4l8 8M12 4l-8 8",
  warn: "M8 3v6M8 12.500v.1",
  busy: "M8 2.500a5.500 5.500 0 1 0 5.500 5.500",
  plain: "M4.500 8h7",
};

const TONES: Record<Exclude<Tone, "plain">, string> = {
  good: "PASS PASSED HELD IMPROVED CLEARED PROVEN QUALIFIES FIXED DELIVERED LIVE ANSWERED FINISHED JUDGED ADVANCED",
  bad: "REGRESSED WORSE FAIL FAILED BROKE REJECTED NOT_DELIVERED LOST INTERRUPTED BROKE_A_LIMIT",
  warn: `INCONCLUSIVE DROPPED NOT_COMPARED UNCLEARED NOT_REACHED NOT_PROVEN NOT_IMPROVED NOT_CHECKED PROVISIONAL
    NO_VERDICT THROTTLED STOPPED ROLLED_BACK ADVANCED_WITHOUT_PROOF MAY_NOT_SERVE`,
  busy: "QUEUED RUNNING PENDING WAITING SENDING JUDGING REPRODUCING BUILDING CHECKING",
};
const TONE_OF = new Map(
  Object.entries(TONES).flatMap(([tone, values]) =>
    values.split(/\s+/).map((value) => [value, tone as Tone]),
  ),
);

export const toneOf = (value: string): Tone => TONE_OF.get(value) ?? "plain";

export function Mark({ tone }: { tone: Tone }) {
  return (
    <svg className="mark" viewBox="0 0 16 16" aria-hidden="true">
      <path d={MARKS[tone]} />
    </svg>
  );
}

export function Badge({ tone = "plain", children }: { tone?: Tone; children: ReactNode }) {
  return (
    <span className={`badge ${tone}`}>
      {tone !== "plain" && <Mark tone={tone} />}
      {children}
    </span>
  );
}

/** One of the schema's enum values. */
export function Status({ value }: { value: string }) {
  return <Badge tone={toneOf(value)}>{words(value)}</Badge>;
}
