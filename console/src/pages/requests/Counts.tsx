import { useState } from "react";
import { graphql } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { useAgent } from "../../shell/AgentFrame";
import { Stat, Stats } from "../../ui/Figures";
import { count } from "../../ui/format";
import { Loaded } from "../../ui/Loaded";
import { Time } from "../../ui/Time";
import type { Where } from "./log";

const COUNTS = graphql(`
  query RequestCounts($agent: String!, $id: String, $since: DateTime, $until: DateTime) {
    all: gatewayRequests(
      agent: $agent
      first: 1
      where: { conversationId: $id, since: $since, until: $until }
    ) {
      totalCount
    }
    failed: gatewayRequests(
      agent: $agent
      first: 1
      where: { conversationId: $id, since: $since, until: $until, outcome: FAILED }
    ) {
      totalCount
    }
    failedOver: gatewayRequests(
      agent: $agent
      first: 1
      where: { conversationId: $id, since: $since, until: $until, failedOver: true }
    ) {
      totalCount
    }
    throttled: gatewayRequests(
      agent: $agent
      first: 1
      where: { conversationId: $id, since: $since, until: $until, outcome: THROTTLED }
    ) {
      totalCount
    }
    lost: gatewayRequests(
      agent: $agent
      first: 1
      where: { conversationId: $id, since: $since, until: $until, outcome: LOST }
    ) {
      totalCount
    }
  }
`);

const DAY_MS = 86_400_000;

/** Counting a long log takes far longer than listing a page of it, so this is read apart, and by default of a day. */
export function Counts({ scope: { conversationId: id, since, until } }: { scope: Where }) {
  const [yesterday] = useState(() => new Date(Date.now() - DAY_MS).toISOString());
  const isScoped = Boolean(id || since || until);
  const scope = isScoped ? { id, since, until } : { since: yesterday };
  return (
    <Loaded read={useRead(COUNTS, { agent: useAgent().uid, ...scope })}>
      {({ all, failed, failedOver, throttled, lost }) => (
        <Stats>
          <Stat
            label="Requests"
            value={count(all.totalCount)}
            note={
              isScoped ? (
                `In this ${id ? "conversation" : "period"}`
              ) : (
                <>
                  Since <Time at={yesterday} />
                </>
              )
            }
          />
          <Stat label="Failed" value={count(failed.totalCount)} note="The client got an error" />
          <Stat label="Failed over" value={count(failedOver.totalCount)} note="The candidate failed first" />
          <Stat label="Throttled" value={count(throttled.totalCount)} note="Over the rate limit" />
          <Stat label="Lost" value={count(lost.totalCount)} note="Unrecorded in an outage" />
        </Stats>
      )}
    </Loaded>
  );
}
