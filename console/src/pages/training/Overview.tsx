import { Link } from "wouter";
import { graphql } from "../../api/graphql";
import { usePages } from "../../api/reading";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { count } from "../../ui/format";
import { Empty, Paged } from "../../ui/Loaded";
import { Page, Section } from "../../ui/Page";
import { Status } from "../../ui/Status";
import { Table } from "../../ui/Table";
import { Time } from "../../ui/Time";
import { POLLED } from "../replays/PastRuns";
import { BuildDataset } from "./BuildDataset";
import { NoTrainer } from "./trainers";

const DATASETS = graphql(`
  query Datasets($agent: String!, $after: String) {
    agent(agent: $agent) {
      datasets(first: 10, after: $after) {
        nodes {
          uid
          number
          status
          examples
          leftOut {
            conversations
          }
          createdAt
          startedBy
        }
        pageInfo {
          hasNextPage
          endCursor
        }
        totalCount
      }
    }
  }
`);
const TRAININGS = graphql(`
  query Trainings($agent: String!, $after: String) {
    agent(agent: $agent) {
      trainings(first: 10, after: $after) {
        nodes {
          uid
          status
          trainer
          baseModel
          createdAt
          dataset {
            number
          }
          serving {
            model
          }
        }
        pageInfo {
          hasNextPage
          endCursor
        }
        totalCount
      }
    }
  }
`);

export function Overview() {
  const agent = useAgent().uid;
  const datasets = usePages(DATASETS, { agent }, (result) => result.agent.datasets, POLLED);
  const trainings = usePages(TRAININGS, { agent }, (result) => result.agent.trainings, POLLED);
  const usable = datasets.data?.find(({ status, examples }) => status === "FINISHED" && examples > 0);
  return (
    <Page
      title="Training"
      about="When no cheaper model passes, the agent's own good conversations can teach one."
      actions={<BuildDataset />}
    >
      <NoTrainer />
      <Section
        title="Datasets"
        about="Each is one version of the agent's training examples, and is never edited."
      >
        <Paged
          pages={datasets}
          empty={
            <Empty title="No datasets yet">
              <p>
                Build one from <Link href={paths.traffic(agent)}>the agent's traffic</Link>. Make{" "}
                <Link href={paths.tests(agent)}>its tests</Link> first: a dataset keeps their conversations
                out, so that they can show what training changed.
              </p>
            </Empty>
          }
        >
          {(rows) => (
            <Table
              label="Datasets"
              rows={rows}
              rowKey={({ uid }) => uid}
              columns={[
                {
                  head: "Dataset",
                  cell: ({ uid, number }) => <Link href={paths.dataset(uid)}>Dataset {number}</Link>,
                },
                { head: "Status", cell: ({ status }) => <Status value={status} /> },
                {
                  head: "Examples",
                  kind: "number",
                  cell: (row) => row.status === "FINISHED" && count(row.examples),
                },
                {
                  head: "Left out",
                  kind: "number",
                  cell: ({ status, leftOut }) =>
                    status === "FINISHED" &&
                    count(leftOut.reduce((sum, each) => sum + each.conversations, 0)),
                },
                { head: "Started", cell: ({ createdAt }) => <Time at={createdAt} /> },
                { head: "By", cell: ({ startedBy }) => startedBy },
              ]}
            />
          )}
        </Paged>
      </Section>
      <Section title="Trainings" about="Each teaches a base model from one dataset.">
        <Paged
          pages={trainings}
          empty={
            <Empty title="No trainings yet">
              <p>
                A training starts from a dataset's page.{" "}
                {usable ? (
                  <Link href={paths.dataset(usable.uid)}>Open dataset {usable.number}</Link>
                ) : (
                  "Build a dataset first."
                )}
              </p>
            </Empty>
          }
        >
          {(rows) => (
            <Table
              label="Trainings"
              rows={rows}
              rowKey={({ uid }) => uid}
              columns={[
                {
                  head: "Training",
                  cell: ({ uid, baseModel, dataset }) => (
                    <Link href={paths.training(uid)}>
                      {baseModel} on dataset {dataset.number}
                    </Link>
                  ),
                },
                { head: "Status", cell: ({ status }) => <Status value={status} /> },
                { head: "Trainer", cell: ({ trainer }) => trainer },
                {
                  head: "Served as",
                  cell: ({ status, serving }) =>
                    serving?.model ?? (status === "FINISHED" && <span className="muted">Not served</span>),
                },
                { head: "Started", cell: ({ createdAt }) => <Time at={createdAt} /> },
              ]}
            />
          )}
        </Paged>
      </Section>
    </Page>
  );
}
