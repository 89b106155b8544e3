import { Link } from "wouter";
import { act } from "../../api/client";
import { graphql } from "../../api/graphql";
import { usePages } from "../../api/reading";
import { paths } from "../../paths";
import { useViewer } from "../../shell/viewer";
import { FormDialog } from "../../ui/actions";
import { useTell } from "../../ui/Dialog";
import { Input } from "../../ui/fields";
import { day } from "../../ui/format";
import { Empty, Paged } from "../../ui/Loaded";
import { Page, Section } from "../../ui/Page";
import { Secret, Snippet } from "../../ui/Snippet";
import { Badge } from "../../ui/Status";
import { Table } from "../../ui/Table";
import type { Values } from "../../ui/values";
import { REQUEST, Wishes } from "../billing/Plan";
import { Statements } from "../billing/Statements";
import { SetPlan } from "./SetPlan";

const QUEUE = graphql(
  `
    query PlanQueue($after: String) {
      planQueue(after: $after) {
        nodes {
          ...PlanRequestParts
          workspace {
            uid
            name
          }
        }
        pageInfo {
          hasNextPage
          endCursor
        }
        totalCount
      }
    }
  `,
  [REQUEST],
);
const WORKSPACES = graphql(`
  query OperatedWorkspaces($after: String) {
    workspaces(after: $after) {
      nodes {
        uid
        name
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
const CREATE = graphql(`
  mutation CreateWorkspace($name: String!, $ownerEmail: String!) {
    createWorkspace(name: $name, ownerEmail: $ownerEmail) {
      ... on NewWorkspace {
        ownerKey {
          secret
        }
        signInLink {
          url
        }
      }
    }
  }
`);

export function Plans() {
  return (
    <Page
      title="Plans and requests"
      about="You see each workspace's plan and bills, and none of its conversations."
    >
      <Queue />
      <Workspaces />
      <Statements ofAllWorkspaces />
    </Page>
  );
}

function Queue() {
  const queue = usePages(QUEUE, {}, (result) => result.planQueue, { every: 30_000 });
  return (
    <Section title="Waiting requests">
      <Paged
        pages={queue}
        empty={<Empty title="No request is waiting">Workspaces send them from Usage and billing.</Empty>}
      >
        {(requests) =>
          requests.map((request) => (
            <article key={request.uid} className="card stack">
              <div className="row spread">
                <h3>
                  <Link href={paths.workspacePlan(request.workspace.uid)}>{request.workspace.name}</Link>
                </h3>
                <SetPlan workspace={request.workspace} label="Answer" look="primary" />
              </div>
              <Wishes request={request} />
            </article>
          ))
        }
      </Paged>
    </Section>
  );
}

function Workspaces() {
  const workspaces = usePages(WORKSPACES, {}, (result) => result.workspaces);
  const own = useViewer().workspace.uid;
  return (
    <Section
      title="Workspaces"
      about="Open one for its plan, its history and its bill."
      actions={<CreateWorkspace />}
    >
      <Paged pages={workspaces} empty={null}>
        {(rows) => (
          <Table
            label="Workspaces"
            rows={rows}
            rowKey={({ uid }) => uid}
            columns={[
              {
                head: "Name",
                cell: ({ uid, name }) => (
                  <>
                    <Link href={paths.workspacePlan(uid)}>{name}</Link> {uid === own && <Badge>Yours</Badge>}
                  </>
                ),
              },
              { head: "Created", cell: ({ createdAt }) => day(createdAt) },
              // Two workspaces can have one name.
              { head: "Uid", cell: ({ uid }) => <code>{uid}</code> },
            ]}
          />
        )}
      </Paged>
    </Section>
  );
}

function CreateWorkspace() {
  const tell = useTell();
  async function create(values: Values) {
    const ownerEmail = values.text("email");
    const { ownerKey, signInLink } = await act(CREATE, { name: values.text("name"), ownerEmail });
    tell(
      "Send these to the owner",
      <>
        <p>The link signs {ownerEmail} in once, within 7 days. Duet does not email it.</p>
        <Secret label="Sign-in link" text={signInLink.url} />
        <Snippet label="The owner's API key" text={ownerKey.secret} />
      </>,
    );
  }
  return (
    <FormDialog label="Create a workspace" submit="Create" onSubmit={create}>
      <Input label="Name" name="name" required />
      <Input label="Owner's email" name="email" type="email" required />
      <p className="muted">It starts on the starter plan.</p>
    </FormDialog>
  );
}
