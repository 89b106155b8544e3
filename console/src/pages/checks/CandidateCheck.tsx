import { Link } from "wouter";
import { act } from "../../api/client";
import { useFollow } from "../../api/following";
import { graphql, type ResultOf } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { Verdict, VERDICT } from "../../jobs/Verdict";
import { paths } from "../../paths";
import { AgentFrame } from "../../shell/AgentFrame";
import { useUid } from "../../shell/routing";
import { FormDialog } from "../../ui/actions";
import { Progress } from "../../ui/Figures";
import { count } from "../../ui/format";
import { Loaded } from "../../ui/Loaded";
import { isAboutAnAllowance, PlanRequestLink, Prose } from "../../ui/Notice";
import { Page, Section } from "../../ui/Page";
import { Status } from "../../ui/Status";
import { Table } from "../../ui/Table";
import { Time } from "../../ui/Time";
import { StartCheck } from "./StartCheck";

const CANDIDATE_CHECK = graphql(
  `
    query CandidateCheck($uid: ID!) {
      candidateCheck(uid: $uid) {
        uid
        model
        source
        stage
        message
        offersCoverage
        startedBy
        createdAt
        endedAt
        agent {
          uid
        }
        progress {
          done
          planned
        }
        builds {
          uid
          status
          built
          finding {
            title
          }
        }
        check {
          ...VerdictParts
        }
      }
    }
  `,
  [VERDICT],
);
const PROGRESS = graphql(`
  subscription CandidateCheckProgress($uid: ID!) {
    candidateCheckProgress(uid: $uid) {
      uid
    }
  }
`);
const CANCEL = graphql(`
  mutation CancelCandidateCheck($uid: ID!) {
    cancelCandidateCheck(uid: $uid) {
      __typename
    }
  }
`);

type Job = ResultOf<typeof CANDIDATE_CHECK>["candidateCheck"];

const PLANS = {
  FINDINGS: "Duet judges the traffic, reproduces its most frequent issues as tests, and then runs the check.",
  COVERAGE: "Duet makes tests of conversations that went well, and then runs the check.",
};

export function CandidateCheck() {
  const uid = useUid();
  useFollow(PROGRESS, { uid });
  return (
    <Loaded read={useRead(CANDIDATE_CHECK, { uid })}>
      {({ candidateCheck: job }) => (
        <AgentFrame uid={job.agent.uid} tab="models">
          <Page title={`Tests, then a check of ${job.model}`} about={PLANS[job.source]}>
            <Stage job={job} />
            {job.builds.length > 0 && <Builds builds={job.builds} />}
            <small>
              Started by {job.startedBy}, <Time at={job.createdAt} />.
              {!job.endedAt && " It goes on if you leave this page."}
            </small>
          </Page>
        </AgentFrame>
      )}
    </Loaded>
  );
}

function Stage({ job }: { job: Job }) {
  const { uid, check, progress } = job;
  return (
    <div className="card stack">
      <div className="row" role="status">
        {check?.verdict ? (
          <>
            <Verdict check={check} /> The check of {job.model} has its verdict.
          </>
        ) : (
          <>
            <Status value={job.stage} />
            <p>
              <Prose text={job.message} /> {isAboutAnAllowance(job.message) && <PlanRequestLink />}
            </p>
          </>
        )}
      </div>
      {!job.endedAt && progress.planned > 0 && <Progress {...progress} of="replays" />}
      <div className="row">
        {check && (
          <Link className="button primary" href={paths.check(check.uid)}>
            Open the check
          </Link>
        )}
        {job.offersCoverage && (
          <StartCheck model={job.model} label="Check on coverage tests" look="primary" source="COVERAGE" />
        )}
        {job.endedAt ? (
          <Link className="button" href={paths.models(job.agent.uid)}>
            Back to Models
          </Link>
        ) : (
          <FormDialog
            label="Stop"
            title="Stop this job?"
            submit="Stop it"
            isDangerous
            onSubmit={() => act(CANCEL, { uid })}
          >
            <p>Tests that it has made stay. What it has not used is given back.</p>
          </FormDialog>
        )}
      </div>
    </div>
  );
}

function Builds({ builds }: { builds: Job["builds"] }) {
  return (
    <Section title="Making the tests">
      <Table
        label="Builds"
        rows={builds}
        rowKey={(build) => build.uid}
        columns={[
          {
            head: "Build",
            cell: (build) => (
              <Link href={paths.testBuild(build.uid)}>{build.finding?.title ?? "Coverage tests"}</Link>
            ),
          },
          { head: "Status", cell: (build) => <Status value={build.status} /> },
          { head: "Tests made", kind: "number", cell: (build) => count(build.built) },
        ]}
      />
    </Section>
  );
}
