import { graphql, type ResultOf } from "../../api/graphql";
import { usePages, useRead } from "../../api/reading";
import { useMay } from "../../shell/viewer";
import { useAddressState } from "../../ui/address";
import { Select } from "../../ui/fields";
import { words } from "../../ui/format";
import { Empty, Loaded, Paged } from "../../ui/Loaded";
import { Page, Section } from "../../ui/Page";
import { Badge, Status } from "../../ui/Status";
import { Table } from "../../ui/Table";
import { AddChannel, CHANNEL_TYPE, ManageChannel } from "./ChannelForms";
import { Deliveries, DELIVERY } from "./Deliveries";
import { kindName } from "./kinds";
import { OptIns } from "./OptIns";

const CHANNELS = graphql(
  `
    query AlertChannels {
      alertChannels {
        uid
        name
        type
        kinds
        isEnabled
        disabledReason
        deliveries(first: 1) {
          nodes {
            status
          }
        }
      }
      alertChannelTypes {
        ...ChannelTypeParts
      }
    }
  `,
  [CHANNEL_TYPE],
);
const LOG = graphql(
  `
    query ChannelLog($channel: ID!, $after: String) {
      alertChannel(uid: $channel) {
        deliveries(first: 20, after: $after) {
          nodes {
            ...DeliveryParts
          }
          pageInfo {
            hasNextPage
            endCursor
          }
        }
      }
    }
  `,
  [DELIVERY],
);

type Channel = ResultOf<typeof CHANNELS>["alertChannels"][number];

const LIVE = { every: 4000 };

export function Channels() {
  const read = useRead(CHANNELS, {}, LIVE);
  const isAdmin = useMay("ADMIN");
  const [logged, setLogged] = useAddressState("channel");
  const channels = read.data?.alertChannels ?? [];
  const chosen = channels.find(({ uid }) => uid === logged) ?? channels[0];
  return (
    <Page
      title="Alert channels"
      about="Where verdicts, rollbacks and warnings are sent."
      actions={read.data && <AddChannel types={read.data.alertChannelTypes} />}
    >
      <Loaded read={read}>
        {({ alertChannelTypes: types }) =>
          channels.length ? (
            <Table
              label="Channels"
              rows={channels}
              rowKey={(channel) => channel.uid}
              columns={[
                { head: "Name", cell: (channel) => <span className="strong">{channel.name}</span> },
                { head: "Type", cell: (channel) => words(channel.type) },
                { head: "Takes", cell: (channel) => channel.kinds?.map(kindName).join(", ") ?? "Every kind" },
                { head: "Latest delivery", cell: (channel) => <Latest channel={channel} /> },
                isAdmin && {
                  head: "Actions",
                  kind: "actions",
                  cell: (channel) => (
                    <ManageChannel
                      channel={channel}
                      hasUrl={!types.find(({ name }) => name === channel.type)?.toMembers}
                    />
                  ),
                },
              ]}
            />
          ) : (
            <Empty title="Alerts reach nobody yet">
              {isAdmin ? "Add" : "Ask an owner or an admin to add"} a channel for Slack, Teams, email or a
              webhook.
            </Empty>
          )
        }
      </Loaded>
      <OptIns />
      {chosen && (
        <Section title="Deliveries" about="What a channel was sent, newest first.">
          <div className="row fields">
            <Select
              label="Channel"
              value={chosen.uid}
              onChange={(event) => setLogged(event.target.value)}
              choices={channels.map(({ uid, name }) => [uid, name])}
            />
          </div>
          <Log channel={chosen.uid} />
        </Section>
      )}
    </Page>
  );
}

function Latest({ channel }: { channel: Channel }) {
  const [latest] = channel.deliveries.nodes;
  if (!channel.isEnabled) {
    return (
      <>
        <Badge tone="warn">Off</Badge> <small>{channel.disabledReason}</small>
      </>
    );
  }
  return latest ? <Status value={latest.status} /> : "None yet";
}

function Log({ channel }: { channel: string }) {
  const log = usePages(LOG, { channel }, (result) => result.alertChannel.deliveries, LIVE);
  return (
    <Paged
      pages={log}
      empty={<Empty title="Nothing has been sent to it">A test shows whether it works.</Empty>}
    >
      {(rows) => <Deliveries rows={rows} of="channel" />}
    </Paged>
  );
}
