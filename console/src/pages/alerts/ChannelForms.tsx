import { useState } from "react";
import { act } from "../../api/client";
import { graphql, type ResultOf } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { ActionButton, FormDialog } from "../../ui/actions";
import { useTell } from "../../ui/Dialog";
import { Checkbox, Input, Select } from "../../ui/fields";
import { words } from "../../ui/format";
import { Loaded } from "../../ui/Loaded";
import { Notice } from "../../ui/Notice";
import { Secret } from "../../ui/Snippet";
import type { Values } from "../../ui/values";
import { KindBoxes, type Kind } from "./kinds";

export const CHANNEL_TYPE = graphql(`
  fragment ChannelTypeParts on AlertChannelType {
    name
    description
    toMembers
  }
`);
const ADD = graphql(`
  mutation AddAlertChannel($channel: AlertChannelInput!) {
    addAlertChannel(channel: $channel) {
      ... on NewAlertChannel {
        secret
      }
    }
  }
`);
const UPDATE = graphql(`
  mutation UpdateAlertChannel(
    $channel: String!
    $url: String
    $kinds: [AlertKind!]
    $everyKind: Boolean! = false
    $enabled: Boolean
  ) {
    updateAlertChannel(
      channel: $channel
      url: $url
      kinds: $kinds
      everyKind: $everyKind
      enabled: $enabled
    ) {
      __typename
    }
  }
`);
const REMOVE = graphql(`
  mutation RemoveAlertChannel($channel: String!) {
    removeAlertChannel(channel: $channel) {
      __typename
    }
  }
`);
const TEST = graphql(`
  mutation TestAlertChannel($channel: String!) {
    testAlertChannel(channel: $channel) {
      ... on Alert {
        uid
      }
    }
  }
`);
const TESTED = graphql(`
  query TestedChannel($uid: ID!) {
    alert(uid: $uid) {
      status
      notDeliveredReason
    }
  }
`);

type ChannelType = ResultOf<typeof CHANNEL_TYPE>;
interface Channel {
  uid: string;
  name: string;
  kinds: Kind[] | null;
  isEnabled: boolean;
}

const kindsOf = (values: Values) => (values.checked("every") ? null : (values.all("kinds") as Kind[]));

export function AddChannel({ types }: { types: ChannelType[] }) {
  const tell = useTell();
  async function add(values: Values) {
    const channel = {
      type: values.text("type"),
      name: values.optional("name"),
      url: values.optional("url"),
      kinds: kindsOf(values),
    };
    const { secret } = await act(ADD, { channel });
    if (!secret) return;
    tell(
      "The signing secret",
      <>
        <Secret label="Signing secret" text={secret} />
        <p>Your receiver can verify each request with it, using any Standard Webhooks library.</p>
      </>,
    );
  }
  return (
    <FormDialog label="Add a channel" submit="Add" look="primary" needs="ADMIN" onSubmit={add}>
      <TypeFields types={types} />
      <KindFields kinds={null} />
    </FormDialog>
  );
}

function TypeFields({ types }: { types: ChannelType[] }) {
  const [chosen, choose] = useState("slack");
  const type = types.find(({ name }) => name === chosen) ?? types[0];
  return (
    <>
      <Select
        label="Type"
        name="type"
        value={type?.name}
        onChange={(event) => choose(event.target.value)}
        choices={types.map(({ name }) => [name, words(name)])}
        hint={type?.description}
      />
      {!type?.toMembers && (
        <Input
          label="URL"
          name="url"
          type="url"
          required
          hint="It is stored sealed, and never shown again."
        />
      )}
      <Input label="Name" name="name" placeholder={type?.name} hint="Optional. Every member sees it." />
    </>
  );
}

function KindFields({ kinds }: { kinds: Kind[] | null }) {
  const [isEvery, setEvery] = useState(kinds === null);
  return (
    <>
      <Checkbox
        label="Send every kind of alert"
        name="every"
        checked={isEvery}
        onChange={(event) => setEvery(event.target.checked)}
      />
      {!isEvery && <KindBoxes legend="Send only these" chosen={kinds ?? []} />}
    </>
  );
}

export function ManageChannel({ channel, hasUrl }: { channel: Channel; hasUrl: boolean }) {
  const { uid, name, isEnabled } = channel;
  const tell = useTell();
  async function test() {
    const alert = await act(TEST, { channel: uid });
    tell(`Test of ${name}`, <TestResult uid={alert.uid} />);
  }
  return (
    <>
      {isEnabled && <ActionButton label="Test" look="quiet" onClick={test} />}
      <FormDialog
        label="Edit"
        title={`Edit ${name}`}
        submit="Save"
        look="quiet"
        onSubmit={(values) =>
          act(UPDATE, {
            channel: uid,
            url: values.optional("url"),
            kinds: kindsOf(values),
            everyKind: values.checked("every"),
          })
        }
      >
        {hasUrl && (
          <Input
            label="New URL"
            name="url"
            type="url"
            hint="Leave it empty to keep the stored URL. A new one also turns the channel on."
          />
        )}
        <KindFields kinds={channel.kinds} />
      </FormDialog>
      <ActionButton
        label={isEnabled ? "Turn off" : "Turn on"}
        look="quiet"
        onClick={() => act(UPDATE, { channel: uid, enabled: !isEnabled })}
      />
      <FormDialog
        label="Remove"
        title={`Remove ${name}?`}
        look="quiet"
        isDangerous
        onSubmit={() => act(REMOVE, { channel: uid })}
      >
        <p>
          Nothing more is sent to it, and any URL or secret is erased. Past alerts still show what it was
          sent.
        </p>
      </FormDialog>
    </>
  );
}

function TestResult({ uid }: { uid: string }) {
  return (
    <div role="status">
      <Loaded read={useRead(TESTED, { uid }, { every: 1000 })}>
        {({ alert }) => {
          if (alert.status === "SENDING") return <Notice tone="busy">Sending…</Notice>;
          if (alert.status === "DELIVERED")
            return <Notice tone="good">The test was accepted. Look for it at the other end.</Notice>;
          return <Notice tone="bad">The test was not delivered. {alert.notDeliveredReason}</Notice>;
        }}
      </Loaded>
    </div>
  );
}
