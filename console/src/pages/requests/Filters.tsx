import { Link, useSearchParams } from "wouter";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { useAddressState } from "../../ui/address";
import { Input, Select } from "../../ui/fields";
import type { Where } from "./log";

const KINDS = new Map<string, [name: string, where: Where]>([
  ["answered", ["Answered", { outcome: "ANSWERED" }]],
  ["failed", ["Failed", { outcome: "FAILED" }]],
  ["failed-over", ["Failed over", { failedOver: true }]],
  ["shadowed", ["With a shadow call", { shadowed: true }]],
  ["cancelled", ["Cancelled", { outcome: "CANCELLED" }]],
  ["interrupted", ["Interrupted", { outcome: "INTERRUPTED" }]],
  ["throttled", ["Throttled", { outcome: "THROTTLED" }]],
  ["lost", ["Lost", { outcome: "LOST" }]],
]);
const ARMS = new Map<string, Where["arm"]>([
  ["current", "INCUMBENT"],
  ["candidate", "CANDIDATE"],
]);

function instant(written: string | null): string | undefined {
  const date = new Date(written ?? "");
  return Number.isNaN(date.getTime()) ? undefined : date.toISOString();
}

/** `scope` is the conversation and the times alone. Whatever in the address makes no sense is ignored. */
export function useFilters(): { scope: Where; where: Where; isFiltered: boolean } {
  const [search] = useSearchParams();
  const scope = {
    conversationId: search.get("conversation")?.trim() || undefined,
    since: instant(search.get("since")),
    until: instant(search.get("until")),
  };
  const where = {
    ...scope,
    arm: ARMS.get(search.get("by") ?? ""),
    ...KINDS.get(search.get("show") ?? "")?.[1],
  };
  return { scope, where, isFiltered: Object.values(where).some((value) => value !== undefined) };
}

export function Filters() {
  const [show, setShow] = useAddressState("show");
  const [by, setBy] = useAddressState("by");
  const [conversation, setConversation] = useAddressState("conversation");
  const { isFiltered } = useFilters();
  const agent = useAgent();
  return (
    <div className="row fields" role="search">
      <Select
        label="Show"
        value={show}
        onChange={(event) => setShow(event.target.value)}
        choices={[["", "All requests"], ...[...KINDS].map(([value, [name]]) => [value, name] as const)]}
      />
      <Select
        label="Answered by"
        value={by}
        onChange={(event) => setBy(event.target.value)}
        choices={[
          ["", "Either model"],
          ["current", "Current model"],
          ["candidate", "Candidate"],
        ]}
      />
      <Input
        label="Conversation id"
        type="search"
        size={14}
        value={conversation}
        onChange={(event) => setConversation(event.target.value)}
      />
      <Moment label="From" name="since" />
      <Moment label="To" name="until" />
      {isFiltered && (
        <Link className="button quiet" href={paths.requests(agent.uid)}>
          Clear
        </Link>
      )}
    </div>
  );
}

/** Typed in the reader's zone and kept in UTC, so that a link means the same time to everyone. */
function Moment({ label, name }: { label: string; name: string }) {
  const [kept, keep] = useAddressState(name);
  const date = new Date(kept);
  const local =
    instant(kept) && new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
  return (
    <Input
      label={label}
      type="datetime-local"
      max="9999-01-01T00:00"
      value={local ?? ""}
      onChange={(event) => keep(instant(event.target.value) ?? "")}
    />
  );
}
