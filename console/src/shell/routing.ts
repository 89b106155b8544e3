import type { ComponentType } from "react";
import { useParams } from "wouter";

/** An area's pages, by the pattern of their address. A page reads its own part of that with `useUid`. */
export interface Area {
  /** Whole addresses, such as `/checks/:uid`. */
  pages?: Record<string, ComponentType>;
  /** Under `/agents/:agent`, and inside that agent's frame. */
  agentPages?: Record<string, ComponentType>;
}

export function useUid(): string {
  return useParams().uid ?? "";
}
