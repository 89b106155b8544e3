import { act } from "../../api/client";
import { graphql, type ResultOf, type Role } from "../../api/graphql";
import { usePages } from "../../api/reading";
import { ROLES, useMay, useViewer } from "../../shell/viewer";
import { ActionButton, FormDialog } from "../../ui/actions";
import { useTell } from "../../ui/Dialog";
import { Input, Select } from "../../ui/fields";
import { words } from "../../ui/format";
import { Paged } from "../../ui/Loaded";
import { Page } from "../../ui/Page";
import { Secret } from "../../ui/Snippet";
import { Badge } from "../../ui/Status";
import { Table } from "../../ui/Table";
import { Time } from "../../ui/Time";

const MEMBERS = graphql(`
  query Members($after: String) {
    members(after: $after) {
      nodes {
        uid
        email
        role
        isOperator
        createdAt
      }
      pageInfo {
        hasNextPage
        endCursor
      }
      totalCount
    }
  }
`);
const ADD = graphql(`
  mutation AddMember($email: String!, $role: Role!) {
    addMember(email: $email, role: $role) {
      ... on Member {
        uid
        email
      }
    }
  }
`);
const LINK = graphql(`
  mutation CreateSignInLink($member: ID!) {
    createSignInLink(member: $member) {
      ... on SignInLink {
        invitationUrl
      }
    }
  }
`);
const SET_ROLE = graphql(`
  mutation SetMemberRole($uid: ID!, $role: Role!) {
    setMemberRole(uid: $uid, role: $role) {
      __typename
    }
  }
`);
const REMOVE = graphql(`
  mutation RemoveMember($uid: ID!) {
    removeMember(uid: $uid) {
      __typename
    }
  }
`);

type Member = ResultOf<typeof MEMBERS>["members"]["nodes"][number];

export function Members() {
  const members = usePages(MEMBERS, {}, (result) => result.members);
  const isAdmin = useMay("ADMIN");
  return (
    <Page
      title="Members"
      about={isAdmin ? "Who can use this workspace." : "Owners and admins manage members."}
      actions={<Invite />}
    >
      <Paged pages={members} empty={null}>
        {(rows) => (
          <Table
            label="Members"
            rows={rows}
            rowKey={(member) => member.uid}
            columns={[
              {
                head: "Email",
                cell: (member) => (
                  <>
                    {member.email} {member.isOperator && <Badge>Operator</Badge>}
                  </>
                ),
              },
              { head: "Role", cell: (member) => words(member.role) },
              { head: "Added", cell: (member) => <Time at={member.createdAt} /> },
              isAdmin && { head: "Actions", kind: "actions", cell: (member) => <Manage member={member} /> },
            ]}
          />
        )}
      </Paged>
    </Page>
  );
}

function useInvitation() {
  const tell = useTell();
  return async ({ uid, email }: { uid: string; email: string }) => {
    const link = await act(LINK, { member: uid });
    tell(
      "Send this link",
      <>
        <p>
          It signs {email} in once, within 7 days, and they can then choose a password. Duet does not email
          it.
        </p>
        <Secret label="Sign-in link" text={link.invitationUrl} />
      </>,
    );
  };
}

function RoleField({ chosen }: { chosen: Role }) {
  const grantable = ROLES.slice(0, ROLES.indexOf(useViewer().role) + 1);
  return (
    <Select
      label="Role"
      name="role"
      defaultValue={chosen}
      choices={grantable.map((each) => [each, words(each)])}
      hint="Members run checks and review traffic. Admins also manage keys, gateways and rollouts. Owners also manage owners."
    />
  );
}

function Invite() {
  const invite = useInvitation();
  return (
    <FormDialog
      label="Invite a member"
      submit="Invite"
      look="primary"
      needs="ADMIN"
      onSubmit={async (values) =>
        invite(await act(ADD, { email: values.text("email"), role: values.text("role") as Role }))
      }
    >
      <Input label="Email" name="email" type="email" required />
      <RoleField chosen="MEMBER" />
    </FormDialog>
  );
}

function Manage({ member }: { member: Member }) {
  const invite = useInvitation();
  const { uid, email } = member;
  if (!useMay(member.role)) return null;
  return (
    <>
      <ActionButton label="Sign-in link" look="quiet" onClick={() => invite(member)} />
      {!member.isOperator && (
        <>
          <FormDialog
            label="Change role"
            title={`Change the role of ${email}`}
            look="quiet"
            onSubmit={(values) => act(SET_ROLE, { uid, role: values.text("role") as Role })}
          >
            <RoleField chosen={member.role} />
          </FormDialog>
          <FormDialog
            label="Remove"
            title={`Remove ${email}?`}
            look="quiet"
            isDangerous
            onSubmit={() => act(REMOVE, { uid })}
          >
            <p>They are signed out at once, and the API keys that they made stop working.</p>
          </FormDialog>
        </>
      )}
    </>
  );
}
