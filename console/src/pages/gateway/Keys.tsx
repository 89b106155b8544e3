import { act } from "../../api/client";
import { graphql, type ResultOf } from "../../api/graphql";
import { usePages } from "../../api/reading";
import { useAgent } from "../../shell/AgentFrame";
import { ForAdmins } from "../../shell/viewer";
import { FormDialog } from "../../ui/actions";
import { useTell } from "../../ui/Dialog";
import { Input } from "../../ui/fields";
import { Empty, Paged } from "../../ui/Loaded";
import { Section } from "../../ui/Page";
import { Secret } from "../../ui/Snippet";
import { Table } from "../../ui/Table";
import { Time } from "../../ui/Time";

const KEYS = graphql(`
  query GatewayKeys($agent: String!, $after: String) {
    agent(agent: $agent) {
      rollout {
        keys(after: $after) {
          nodes {
            uid
            name
            hint
            createdAt
            revokedAt
          }
          pageInfo {
            hasNextPage
            endCursor
          }
          totalCount
        }
      }
    }
  }
`);
const CREATE = graphql(`
  mutation CreateGatewayKey($agent: String!, $name: String!) {
    createGatewayKey(agent: $agent, name: $name) {
      ... on NewGatewayKey {
        secret
      }
    }
  }
`);
const REVOKE = graphql(`
  mutation RevokeGatewayKey($uid: ID!) {
    revokeGatewayKey(uid: $uid) {
      __typename
    }
  }
`);

type Key = NonNullable<ResultOf<typeof KEYS>["agent"]["rollout"]>["keys"]["nodes"][number];

const NONE = { nodes: [] as Key[], pageInfo: { hasNextPage: false, endCursor: null } };

export function useShowKey() {
  const tell = useTell();
  return ({ secret }: { secret: string }) =>
    tell(
      "Your gateway key",
      <>
        <p>
          Give it to your application as <code>DUET_GATEWAY_KEY</code>.
        </p>
        <Secret label="Gateway key" text={secret} />
      </>,
    );
}

export function Keys() {
  const agent = useAgent().uid;
  const showKey = useShowKey();
  return (
    <Section
      title="Keys"
      about="To rotate one, create another, deploy it, and then revoke the old one."
      actions={
        <FormDialog
          label="Create a key"
          submit="Create"
          needs="ADMIN"
          onSubmit={async (values) => showKey(await act(CREATE, { agent, name: values.text("name") }))}
        >
          <Input label="Name" name="name" required hint="Say where it is used." />
        </FormDialog>
      }
    >
      <ForAdmins>
        <KeyList agent={agent} />
      </ForAdmins>
    </Section>
  );
}

function KeyList({ agent }: { agent: string }) {
  const keys = usePages(KEYS, { agent }, (result) => result.agent.rollout?.keys ?? NONE);
  return (
    <Paged pages={keys} empty={<Empty title="There are no keys">Create one for your application.</Empty>}>
      {(rows) => (
        <Table
          label="Keys"
          rows={rows}
          rowKey={(key) => key.uid}
          columns={[
            { head: "Name", cell: (key) => key.name },
            { head: "Ends in", cell: (key) => <code>{key.hint}</code> },
            { head: "Created", cell: (key) => <Time at={key.createdAt} /> },
            {
              head: "Status",
              cell: (key) =>
                key.revokedAt ? (
                  <>
                    Revoked <Time at={key.revokedAt} />
                  </>
                ) : (
                  "Active"
                ),
            },
            {
              head: "Actions",
              kind: "actions",
              cell: ({ uid, name, revokedAt }) =>
                !revokedAt && (
                  <FormDialog
                    label="Revoke"
                    title={`Revoke ${name}?`}
                    look="quiet"
                    isDangerous
                    onSubmit={() => act(REVOKE, { uid })}
                  >
                    <p>Within a second, every request that uses it is refused.</p>
                  </FormDialog>
                ),
            },
          ]}
        />
      )}
    </Paged>
  );
}
