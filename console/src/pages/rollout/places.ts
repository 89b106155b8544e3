import type { graphql } from "../../api/graphql";
import { words } from "../../ui/format";

export type Stage = ReturnType<typeof graphql.scalar<"Stage">>;

export const STAGES: Stage[] = ["PASSTHROUGH", "SHADOW", "SPLIT", "FULL"];

export const MEANINGS: Record<Stage, string> = {
  PASSTHROUGH: "The current model answers everything.",
  SHADOW: "The candidate also answers, and no customer sees it.",
  SPLIT: "The candidate serves a random share of conversations.",
  FULL: "The candidate serves everyone.",
};

export function place({ stage, share }: { stage: Stage; share: string }): string {
  return stage === "SPLIT" ? `Split at ${Number(share)}%` : words(stage);
}
