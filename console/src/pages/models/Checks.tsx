import { Link } from "wouter";
import { useFollow } from "../../api/following";
import { graphql, type ResultOf } from "../../api/graphql";
import { usePages, useRead } from "../../api/reading";
import { Verdict, VERDICT } from "../../jobs/Verdict";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { Empty, Loaded, Paged } from "../../ui/Loaded";
import { Prose } from "../../ui/Notice";
import { Section } from "../../ui/Page";
import { Status } from "../../ui/Status";
import { Table } from "../../ui/Table";
import { Time } from "../../ui/Time";
import { candidateName, costChange, liveName, NAMES } from "../checks/check";
import { ModelsPage, modelsTab } from "./ModelsPage";

const CHECKS = graphql(
  `
    query AgentChecks($agent: String!, $first: Int!, $after: String) {
      agent(agent: $agent) {
        checks(first: $first, after: $after) {
          nodes {
            ...VerdictParts
            ...CheckNames
            costRatio
            createdAt
            endedAt
          }
          pageInfo {
            hasNextPage
            endCursor
          }
          totalCount
        }
      }
    }
  `,
  [VERDICT, NAMES],
);
const PREPARING = graphql(`
  query AgentCandidateChecks($agent: String!) {
    agent(agent: $agent) {
      candidateChecks(first: 1) {
        nodes {
          uid
          model
          stage
          message
          endedAt
          check {
            uid
          }
        }
      }
      checks(first: 1) {
        nodes {
          createdAt
        }
      }
    }
  }
`);
const ENDING = graphql(`
  subscription CheckEnding($uid: ID!) {
    checkVerdict(uid: $uid) {
      uid
    }
  }
`);
const PREPARATION = graphql(`
  subscription Preparation($uid: ID!) {
    candidateCheckProgress(uid: $uid) {
      uid
    }
  }
`);

type Listed = ResultOf<typeof CHECKS>["agent"]["checks"]["nodes"][number];

export function Checks() {
  const agent = useAgent().uid;
  const empty = (
    <Empty title="No model has been checked">
      <Link href={modelsTab(agent, "Catalog")}>Choose one from the catalog</Link>
    </Empty>
  );
  return (
    <ModelsPage>
      <Preparing />
      <Section title="Checks" about="Each replayed the agent's tests on live and on a candidate.">
        <Paged pages={usePages(CHECKS, { agent, first: 15 }, (result) => result.agent.checks)} empty={empty}>
          {(checks) => <CheckTable checks={checks} />}
        </Paged>
      </Section>
    </ModelsPage>
  );
}

export function LatestChecks() {
  const agent = useAgent().uid;
  const read = useRead(CHECKS, { agent, first: 3 });
  return (
    <>
      <Preparing />
      <Loaded read={read}>
        {({ agent: { checks } }) =>
          checks.nodes.length > 0 && (
            <Section
              title="Latest checks"
              actions={<Link href={modelsTab(agent, "Checks")}>All checks</Link>}
            >
              <CheckTable checks={checks.nodes} />
            </Section>
          )
        }
      </Loaded>
    </>
  );
}

function CheckTable({ checks }: { checks: Listed[] }) {
  return (
    <>
      {checks.map(({ uid, endedAt }) => !endedAt && <Follow key={uid} uid={uid} subscription={ENDING} />)}
      <Table
        label="Checks"
        rows={checks}
        rowKey={(check) => check.uid}
        columns={[
          {
            head: "Candidate",
            cell: (check) => <Link href={paths.check(check.uid)}>{candidateName(check)}</Link>,
          },
          { head: "In place of", cell: liveName },
          { head: "Verdict", cell: (check) => <Verdict check={check} /> },
          {
            head: "Measured cost",
            cell: ({ verdict, costRatio }) =>
              verdict && (costRatio === null ? "unknown" : costChange(costRatio)),
          },
          { head: "Started", cell: (check) => <Time at={check.createdAt} /> },
        ]}
      />
    </>
  );
}

function Follow({ uid, subscription }: { uid: string; subscription: typeof ENDING | typeof PREPARATION }) {
  useFollow<unknown, { uid: string }>(subscription, { uid });
  return null;
}

/** A check that is still getting its tests, or that stopped for want of them and has had no successor. */
function Preparing() {
  const agent = useRead(PREPARING, { agent: useAgent().uid }).data?.agent;
  const job = agent?.candidateChecks.nodes[0];
  const latest = agent?.checks.nodes[0];
  if (!job || job.check || job.stage === "CANCELLED") return null;
  if (job.endedAt && latest && new Date(latest.createdAt) > new Date(job.endedAt)) return null;
  return (
    <div className="card row">
      {!job.endedAt && <Follow uid={job.uid} subscription={PREPARATION} />}
      <Status value={job.stage} />
      <Link href={paths.candidateCheck(job.uid)}>Tests for a check of {job.model}</Link>
      <span className="muted">
        <Prose text={job.message} />
      </span>
    </div>
  );
}
