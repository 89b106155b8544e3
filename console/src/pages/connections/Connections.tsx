import { Link } from "wouter";
import { act } from "../../api/client";
import { graphql, type ResultOf } from "../../api/graphql";
import { usePages, useWhole } from "../../api/reading";
import { paths } from "../../paths";
import { useMay } from "../../shell/viewer";
import { ActionButton, FormDialog } from "../../ui/actions";
import { useTell } from "../../ui/Dialog";
import { Input } from "../../ui/fields";
import { Facts } from "../../ui/Figures";
import { count, day, words } from "../../ui/format";
import { Empty, Loaded } from "../../ui/Loaded";
import { Notice } from "../../ui/Notice";
import { Page } from "../../ui/Page";
import { Badge } from "../../ui/Status";
import { Time } from "../../ui/Time";
import { AddConnection } from "./AddConnection";
import { interval, IntervalField, serviceName } from "./services";

const CONNECTIONS = graphql(`
  query Connections($after: String) {
    agents(after: $after) {
      nodes {
        uid
        name
        connections(first: 200) {
          nodes {
            uid
            connector
            url
            settings
            since
            intervalSeconds
            nextSyncAt
            lastSuccessAt
            lastError
            lastErrorAt
            isFailing
            stored
            rejected
            lastRejection
          }
        }
      }
      pageInfo {
        hasNextPage
        endCursor
      }
    }
  }
`);
const CHECK = graphql(`
  mutation CheckConnection($uid: ID!) {
    checkConnection(uid: $uid) {
      __typename
    }
  }
`);
const SYNC = graphql(`
  mutation SyncConnection($uid: ID!) {
    syncConnection(uid: $uid) {
      __typename
    }
  }
`);
const UPDATE = graphql(`
  mutation UpdateConnection($uid: ID!, $apiKey: String, $intervalSeconds: Int) {
    updateConnection(uid: $uid, apiKey: $apiKey, intervalSeconds: $intervalSeconds) {
      __typename
    }
  }
`);
const REMOVE = graphql(`
  mutation RemoveConnection($uid: ID!) {
    removeConnection(uid: $uid) {
      __typename
    }
  }
`);

type Agent = ResultOf<typeof CONNECTIONS>["agents"]["nodes"][number];
type Connection = Agent["connections"]["nodes"][number];

const isSyncing = (connection: Connection) => Date.parse(connection.nextSyncAt) <= Date.now();

export function Connections() {
  const agents = useWhole(usePages(CONNECTIONS, {}, (result) => result.agents, { every: 3000 }));
  const isAdmin = useMay("ADMIN");
  return (
    <Page
      title="Connections"
      about="Bring in the conversations that you already log in LangSmith, Braintrust or Vapi."
      actions={<AddConnection />}
    >
      <Loaded read={agents}>
        {(all) =>
          all.some((agent) => agent.connections.nodes.length) ? (
            <div className="stack">
              {all.flatMap((agent) =>
                agent.connections.nodes.map((each) => (
                  <Card key={each.uid} agent={agent} connection={each} />
                )),
              )}
            </div>
          ) : (
            <Empty title="Nothing is connected">
              {isAdmin
                ? "Add a connection with the service's API key."
                : "Ask an owner or an admin to add a connection."}{" "}
              Duet imports its history, and then keeps up with it.
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}

function Card({ agent, connection }: { agent: Agent; connection: Connection }) {
  const { isFailing, lastError, lastSuccessAt, rejected } = connection;
  const name = `${serviceName(connection.connector)} for ${agent.name}`;
  const settings = Object.entries(connection.settings as Record<string, string>);
  return (
    <section className="card stack" aria-label={name}>
      <div className="row spread">
        <div className="row">
          <h2>{name}</h2>
          {isFailing && <Badge tone="bad">Failing</Badge>}
          {!isFailing && lastSuccessAt && <Badge tone="good">Working</Badge>}
          {isSyncing(connection) && <Badge tone="busy">Syncing</Badge>}
        </div>
        <Manage name={name} connection={connection} />
      </div>
      {isFailing && (
        <Notice tone="bad">
          <p className="strong">{lastError}</p>
          <p>
            The sync of <Time at={connection.lastErrorAt} /> failed, and Duet will try again. If the service
            has a new key, change it here.
          </p>
        </Notice>
      )}
      <div className="columns">
        <Facts
          of={{
            "Last synced": lastSuccessAt ? <Time at={lastSuccessAt} /> : "Not yet",
            "Next sync": isSyncing(connection) ? "Under way" : <Time at={connection.nextSyncAt} />,
            "Records read": (
              <>
                {count(connection.stored)} · <Link href={paths.traffic(agent.uid)}>See the traffic</Link>
              </>
            ),
            Rejected: rejected > 0 && `${count(rejected)}. The latest: ${connection.lastRejection}`,
            "Earlier error": !isFailing && lastError && (
              <>
                <Time at={connection.lastErrorAt} />: {lastError}
              </>
            ),
          }}
        />
        <Facts
          of={{
            ...Object.fromEntries(settings.map(([setting, value]) => [words(setting), value])),
            URL: connection.url,
            "Imports from": day(connection.since),
            "Syncs every": interval(connection.intervalSeconds),
          }}
        />
      </div>
    </section>
  );
}

function Manage({ name, connection }: { name: string; connection: Connection }) {
  const { uid } = connection;
  const tell = useTell();
  async function check() {
    await act(CHECK, { uid });
    tell(name, <Notice tone="good">The service accepts the key and the settings.</Notice>);
  }
  return (
    <div className="row">
      <ActionButton label="Sync now" look="quiet" onClick={() => act(SYNC, { uid })} />
      <ActionButton label="Check" look="quiet" onClick={check} />
      <FormDialog
        label="Change"
        title={`Change ${name}`}
        submit="Save"
        look="quiet"
        needs="ADMIN"
        onSubmit={(values) =>
          act(UPDATE, { uid, apiKey: values.optional("key"), intervalSeconds: values.number("interval") })
        }
      >
        <Input
          label="New API key"
          name="key"
          type="password"
          autoComplete="new-password"
          hint="Leave it empty to keep the stored key. A new one is checked first."
        />
        <IntervalField seconds={connection.intervalSeconds} />
        <p className="muted">For another URL or project, add a new connection.</p>
      </FormDialog>
      <FormDialog
        label="Remove"
        title={`Remove ${name}?`}
        look="quiet"
        needs="ADMIN"
        isDangerous
        onSubmit={() => act(REMOVE, { uid })}
      >
        <p>Syncing stops and the key is erased. The conversations that it imported stay.</p>
      </FormDialog>
    </div>
  );
}
