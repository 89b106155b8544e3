import { useState } from "react";
import { Link } from "wouter";
import { cache } from "../../api/client";
import { usePages } from "../../api/reading";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { ActionButton } from "../../ui/actions";
import { dollars, duration } from "../../ui/format";
import { Empty, Paged } from "../../ui/Loaded";
import { Table } from "../../ui/Table";
import { Time } from "../../ui/Time";
import { ARMS } from "../gateway/upstreams";
import { RolloutPage } from "../rollout/RolloutPage";
import { Counts } from "./Counts";
import { ConversationLink, Details, Outcome } from "./Details";
import { Filters, useFilters } from "./Filters";
import { reachedAModel, REQUESTS, type Request } from "./log";

export function Requests() {
  const { uid } = useAgent();
  const { scope, where, isFiltered } = useFilters();
  const requests = usePages(REQUESTS, { agent: uid, where }, (result) => result.gatewayRequests);
  // The row itself is kept, since newer requests can push it off the pages that are loaded.
  const [opened, setOpened] = useState<Request | null>(null);
  const empty = isFiltered ? (
    <Empty title="No request matches">Clear a filter, or widen the times.</Empty>
  ) : (
    <Empty title="No request has come through the gateway">
      <p>
        <Link href={paths.gateway(uid)}>Point your client at it</Link>, and then refresh this page.
      </p>
    </Empty>
  );
  return (
    <RolloutPage
      title="Requests"
      about="What came through the gateway, newest first."
      actions={<ActionButton label="Refresh" onClick={() => cache.invalidateQueries()} />}
    >
      <Counts scope={scope} />
      <div className="stack">
        <Filters />
        <Paged pages={requests} empty={empty}>
          {(rows) => (
            <Table
              label="Requests"
              rows={rows}
              rowKey={(request) => request.uid}
              columns={[
                { head: "Started", cell: (request) => <Time at={request.startedAt} /> },
                { head: "Conversation", cell: (request) => <ConversationLink request={request} /> },
                {
                  head: "Model",
                  cell: ({ arm, upstream }) =>
                    arm && upstream ? (
                      <>
                        {upstream.model} <small className="nowrap">{ARMS[arm].toLowerCase()}</small>
                      </>
                    ) : (
                      "–"
                    ),
                },
                {
                  head: "Outcome",
                  cell: (request) => (
                    <>
                      <Outcome request={request} />
                      <small className="clamp">
                        {request.error || request.failoverCause || request.notLogged}
                      </small>
                    </>
                  ),
                },
                {
                  head: "Latency",
                  kind: "number",
                  cell: (request) => (
                    <span className="nowrap">
                      {reachedAModel(request) ? duration(request.latencyMs) : "–"}
                    </span>
                  ),
                },
                {
                  head: "Cost",
                  kind: "number",
                  cell: (request) => (reachedAModel(request) ? dollars(request.cost) : "–"),
                },
                {
                  head: "Actions",
                  kind: "actions",
                  cell: (request) => (
                    <button type="button" className="quiet" onClick={() => setOpened(request)}>
                      {request.shadow ? "Compare" : "Details"}
                    </button>
                  ),
                },
              ]}
            />
          )}
        </Paged>
      </div>
      {opened && <Details request={opened} onClose={() => setOpened(null)} />}
    </RolloutPage>
  );
}
