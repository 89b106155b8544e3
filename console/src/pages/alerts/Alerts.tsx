import { Link } from "wouter";
import { graphql } from "../../api/graphql";
import { usePages, useRead } from "../../api/reading";
import { paths } from "../../paths";
import { useAgents } from "../../shell/agents";
import { useAddressState } from "../../ui/address";
import { Select } from "../../ui/fields";
import { Empty, Paged } from "../../ui/Loaded";
import { Notice } from "../../ui/Notice";
import { Page } from "../../ui/Page";
import { Status } from "../../ui/Status";
import { Table } from "../../ui/Table";
import { Time } from "../../ui/Time";
import { kindName, KINDS, type Kind } from "./kinds";
import { ALERT, SendAgain, SubjectLink } from "./subjects";

const ALERTS = graphql(
  `
    query AlertList($agent: String, $kind: AlertKind, $undelivered: Boolean!, $after: String) {
      alerts(agent: $agent, kind: $kind, undelivered: $undelivered, after: $after) {
        nodes {
          ...AlertParts
        }
        pageInfo {
          hasNextPage
          endCursor
        }
        totalCount
      }
    }
  `,
  [ALERT],
);
const CHANNELS = graphql(`
  query EnabledChannels {
    alertChannels {
      isEnabled
    }
  }
`);

const EVERY_KIND: Kind[] = [...KINDS.map(({ kind }) => kind), "TEST"];

export function Alerts() {
  const [agent, setAgent] = useAddressState("agent");
  const [written, setKind] = useAddressState("kind");
  const [delivery, setDelivery] = useAddressState("delivery");
  const kind = EVERY_KIND.find((each) => each === written);
  const filter = { agent: agent || null, kind, undelivered: delivery === "failed" };
  const alerts = usePages(ALERTS, filter, (result) => result.alerts, { every: 4000 });
  const agents = useAgents().data ?? [];
  const channels = useRead(CHANNELS, {}).data?.alertChannels;
  const empty =
    agent || kind || filter.undelivered ? (
      <Empty title="No alert matches">
        <Link href={paths.alerts}>Show all alerts</Link>
      </Empty>
    ) : (
      <Empty title="No alerts yet">The first will come when a check reaches its verdict.</Empty>
    );
  return (
    <Page
      title="Alerts"
      about="Verdicts, rollbacks and warnings, and whether each reached your team."
      actions={
        <Link className="button" href={paths.channels}>
          Alert channels
        </Link>
      }
    >
      {channels?.every((channel) => !channel.isEnabled) && (
        <Notice tone="warn">
          <p>
            No channel is on, so alerts appear here and reach nobody.{" "}
            <Link href={paths.channels}>Set up a channel</Link>
          </p>
        </Notice>
      )}
      <div className="stack">
        <div className="row fields">
          <Select
            label="Agent"
            value={agent}
            onChange={(event) => setAgent(event.target.value)}
            choices={[["", "All agents"], ...agents.map(({ uid, name }) => [uid, name] as const)]}
          />
          <Select
            label="Kind"
            value={kind ?? ""}
            onChange={(event) => setKind(event.target.value)}
            choices={[["", "All kinds"], ...EVERY_KIND.map((each) => [each, kindName(each)] as const)]}
          />
          <Select
            label="Delivery"
            value={delivery}
            onChange={(event) => setDelivery(event.target.value)}
            choices={[
              ["", "Any"],
              ["failed", "Not delivered"],
            ]}
          />
        </div>
        <Paged pages={alerts} empty={empty}>
          {(rows) => (
            <Table
              label="Alerts"
              rows={rows}
              rowKey={(alert) => alert.uid}
              columns={[
                {
                  head: "Alert",
                  cell: (alert) => (
                    <>
                      <Link className="said" href={paths.alert(alert.uid)}>
                        {alert.title}
                      </Link>
                      <div>
                        <small>
                          {kindName(alert.kind)} · <Time at={alert.createdAt} />
                        </small>
                      </div>
                    </>
                  ),
                },
                {
                  head: "Delivery",
                  cell: (alert) => (
                    <>
                      <Status value={alert.status} />
                      <div>
                        <small>{alert.notDeliveredReason}</small>
                      </div>
                    </>
                  ),
                },
                {
                  head: "Actions",
                  kind: "actions",
                  cell: (alert) => (
                    <>
                      {alert.status === "NOT_DELIVERED" && <SendAgain alert={alert} look="quiet" />}
                      <SubjectLink alert={alert} look="quiet" />
                    </>
                  ),
                },
              ]}
            />
          )}
        </Paged>
      </div>
    </Page>
  );
}
