import { act } from "../../api/client";
import { graphql, type ResultOf, type Role } from "../../api/graphql";
import { usePages } from "../../api/reading";
import { ForAdmins, ROLES, useViewer } from "../../shell/viewer";
import { FormDialog } from "../../ui/actions";
import { useTell } from "../../ui/Dialog";
import { Checkbox, Input, Select } from "../../ui/fields";
import { day, words } from "../../ui/format";
import { Empty, Paged } from "../../ui/Loaded";
import { Page } from "../../ui/Page";
import { Secret } from "../../ui/Snippet";
import { Badge } from "../../ui/Status";
import { Table } from "../../ui/Table";
import { Time } from "../../ui/Time";

const KEYS = graphql(`
  query ApiKeys($after: String) {
    apiKeys(after: $after) {
      nodes {
        uid
        name
        role
        isOperator
        hint
        createdAt
        revokedAt
        member {
          email
        }
      }
      pageInfo {
        hasNextPage
        endCursor
      }
      totalCount
    }
  }
`);
const CREATE = graphql(`
  mutation CreateApiKey($name: String!, $role: Role!, $operator: Boolean!) {
    createApiKey(name: $name, role: $role, operator: $operator) {
      ... on NewApiKey {
        secret
      }
    }
  }
`);
const REVOKE = graphql(`
  mutation RevokeApiKey($uid: ID!) {
    revokeApiKey(uid: $uid) {
      __typename
    }
  }
`);

type Key = ResultOf<typeof KEYS>["apiKeys"]["nodes"][number];

export function Keys() {
  return (
    <Page
      title="API keys"
      about="For the commands, the SDK, CI and the API. An agent's gateway has keys of its own, under its Rollout."
      actions={<CreateKey />}
    >
      <ForAdmins>
        <KeyList />
      </ForAdmins>
    </Page>
  );
}

function KeyList() {
  const keys = usePages(KEYS, {}, (result) => result.apiKeys);
  return (
    <Paged
      pages={keys}
      empty={<Empty title="No keys yet">Create one to send conversations or gate a deploy.</Empty>}
    >
      {(rows) => (
        <Table
          label="API keys"
          rows={rows}
          rowKey={(key) => key.uid}
          columns={[
            { head: "Name", cell: (key) => <span className="strong">{key.name}</span> },
            { head: "Ending", cell: (key) => <code className="nowrap">{key.hint}</code> },
            {
              head: "Role",
              cell: (key) => (
                <>
                  {words(key.role)} {key.isOperator && <Badge>Operator</Badge>}
                </>
              ),
            },
            { head: "Made by", cell: (key) => key.member.email },
            { head: "Made", cell: (key) => <Time at={key.createdAt} /> },
            {
              head: "Status",
              cell: (key) =>
                key.revokedAt ? (
                  <Badge>Revoked {day(key.revokedAt)}</Badge>
                ) : (
                  <Badge tone="good">Active</Badge>
                ),
            },
            { head: "Actions", kind: "actions", cell: (key) => !key.revokedAt && <Revoke apiKey={key} /> },
          ]}
        />
      )}
    </Paged>
  );
}

function CreateKey() {
  const viewer = useViewer();
  const tell = useTell();
  return (
    <FormDialog
      label="Create a key"
      submit="Create"
      look="primary"
      needs="ADMIN"
      onSubmit={async (values) => {
        const { secret } = await act(CREATE, {
          name: values.text("name"),
          role: values.text("role") as Role,
          operator: values.checked("operator"),
        });
        tell(
          "Your new key",
          <>
            <Secret label="API key" text={secret} />
            <p>
              The commands and the SDK read it from <code>DUET_API_KEY</code>.
            </p>
          </>,
        );
      }}
    >
      <Input label="Name" name="name" required hint="Where it will be used, such as CI." />
      <Select
        label="Role"
        name="role"
        choices={ROLES.slice(0, ROLES.indexOf(viewer.role) + 1).map((role) => [role, words(role)])}
        hint="Member is enough to send conversations and run checks. A key never has more rights than you do."
      />
      {viewer.isOperator && (
        <Checkbox
          label="Give it the operator's rights"
          name="operator"
          hint="It can then change the catalog and every workspace's plan."
        />
      )}
    </FormDialog>
  );
}

function Revoke({ apiKey }: { apiKey: Key }) {
  return (
    <FormDialog
      label="Revoke"
      title={`Revoke ${apiKey.name}?`}
      look="quiet"
      needs={apiKey.role}
      isDangerous
      onSubmit={() => act(REVOKE, { uid: apiKey.uid })}
    >
      <p>
        The key that ends in <code>{apiKey.hint}</code> stops working at once, for good.
      </p>
      <p>So do the sign-in links and browser sessions that were made with it, which may include this one.</p>
    </FormDialog>
  );
}
