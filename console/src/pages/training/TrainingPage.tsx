import { Link, useLocation } from "wouter";
import { act } from "../../api/client";
import { useFollow } from "../../api/following";
import { graphql } from "../../api/graphql";
import { usePages, useRead } from "../../api/reading";
import { JobState } from "../../jobs/Run";
import { Verdict, VERDICT } from "../../jobs/Verdict";
import { paths } from "../../paths";
import { AgentFrame } from "../../shell/AgentFrame";
import { useUid } from "../../shell/routing";
import { FormDialog } from "../../ui/actions";
import { Facts } from "../../ui/Figures";
import { count } from "../../ui/format";
import { Loaded } from "../../ui/Loaded";
import { Prose } from "../../ui/Notice";
import { Page, Section } from "../../ui/Page";
import { Status } from "../../ui/Status";
import { Time } from "../../ui/Time";
import { rates } from "../gateway/upstreams";
import { PAST_RUN, PastRuns, POLLED } from "../replays/PastRuns";
import { LossChart } from "./LossChart";
import { NextStep, stepOf } from "./NextStep";
import { CheckAgainstLive, MakeCandidate, Serve, Verify } from "./offers";
import { SeenTests } from "./SeenTests";
import { isCandidate, TRAINING, type Training } from "./training";

const VERIFICATIONS = graphql(
  `
    query TrainingVerifications($uid: ID!, $after: String) {
      training(uid: $uid) {
        verifications(first: 5, after: $after) {
          nodes {
            ...PastRunParts
            improvement
            sides {
              model {
                name
              }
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
  `,
  [PAST_RUN],
);
const CHECKS = graphql(
  `
    query TrainingChecks($uid: ID!, $after: String) {
      training(uid: $uid) {
        checks(first: 5, after: $after) {
          nodes {
            ...PastRunParts
            ...VerdictParts
            live {
              model {
                name
              }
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
  `,
  [PAST_RUN, VERDICT],
);
const PROGRESS = graphql(`
  subscription TrainingProgress($uid: ID!) {
    trainingProgress(uid: $uid) {
      status
    }
  }
`);
const CANCEL = graphql(`
  mutation CancelTraining($uid: ID!) {
    cancelTraining(uid: $uid) {
      __typename
    }
  }
`);
const DELETE = graphql(`
  mutation DeleteTraining($uid: ID!) {
    deleteTraining(uid: $uid) {
      __typename
    }
  }
`);

interface Props {
  training: Training;
}

export function TrainingPage() {
  const uid = useUid();
  useFollow(PROGRESS, { uid });
  return (
    <Loaded read={useRead(TRAINING, { uid })}>
      {({ training }) => (
        <AgentFrame uid={training.agent.uid} tab="trainings">
          <Shown training={training} />
        </AgentFrame>
      )}
    </Loaded>
  );
}

function Shown({ training }: Props) {
  const { uid, dataset, serving, losses } = training;
  // Its subscription ends with the training, and the next step also goes by its verifications and checks.
  useRead(TRAINING, { uid }, { every: !!serving && POLLED.every });
  return (
    <Page
      title={`${training.baseModel} on dataset ${dataset.number}`}
      about={
        <>
          A training by the trainer {training.trainer}, on{" "}
          <Link href={paths.dataset(dataset.uid)}>dataset {dataset.number}</Link>.
        </>
      }
      actions={<Delete training={training} />}
    >
      <div className="stack">
        {training.status === "FINISHED" && <NextStep training={training} />}
        <JobState
          job={training}
          of="steps"
          activity={training.activity}
          stopping={{
            says: "The trainer stops and leaves no model. A training cannot be resumed.",
            needs: "ADMIN",
          }}
          onCancel={() => act(CANCEL, { uid })}
        >
          It uses no allowance.
        </JobState>
        <SeenTests tests={training.seenTests}>
          A verification leaves them out, and a pass of them in a check shows little.
        </SeenTests>
      </div>
      <div className="columns">
        {(losses.length > 0 || !training.endedAt) && (
          <Section
            title="Loss"
            about="Lower is better. If validation rises while training falls, the model is learning its examples by heart."
          >
            <LossChart losses={losses} planned={training.progress.planned} />
          </Section>
        )}
        <Details training={training} />
      </div>
      {serving && <Served training={training} serving={serving} />}
      {serving && <Runs training={training} />}
    </Page>
  );
}

function Details({ training: { status, endedAt, model, options, progress, notes } }: Props) {
  const { maxTokens, skipLong } = options;
  const isUsual = Object.values(options).every((each) => !each);
  return (
    <Section title="Details">
      <Facts
        of={{
          Status: endedAt && <Status value={status} />,
          Ended: endedAt && <Time at={endedAt} />,
          Steps: endedAt && progress.done > 0 && `${count(progress.done)} of ${count(progress.planned)}`,
          Model: model && <code>{model}</code>,
          Options: isUsual && "The trainer's own",
          Epochs: options.epochs,
          "Learning rate": options.learningRate,
          "Batch size": options.batchSize,
          "LoRA rank": options.rank,
          "Most tokens": maxTokens && `${count(maxTokens)} in one example`,
          "Longer examples": skipLong && "Left out",
        }}
      />
      {notes.map((note) => (
        <p key={note} className="said muted">
          <Prose text={note} />
        </p>
      ))}
    </Section>
  );
}

function Served({ training, serving }: Props & { serving: NonNullable<Training["serving"]> }) {
  return (
    <Section
      title="Where it is served"
      actions={
        <>
          <Serve training={training} />
          {stepOf(training) !== "candidate" && !isCandidate(training) && (
            <MakeCandidate training={training} />
          )}
        </>
      }
    >
      <Facts
        of={{
          "Base URL": <span className="said">{serving.baseUrl}</span>,
          Model: serving.model,
          "Base model there": serving.baseName,
          "API key": serving.hasKey ? "Stored" : "None",
          "Per million tokens": rates(serving.price),
        }}
      />
    </Section>
  );
}

function Runs({ training }: Props) {
  const { uid } = training;
  const step = stepOf(training);
  return (
    <>
      <Section
        title="Verifications"
        about="The agent's tests on the base model and on the trained one. They show what training changed."
        actions={step !== "verify" && <Verify training={training} />}
      >
        <PastRuns
          label="Verifications"
          pages={usePages(VERIFICATIONS, { uid }, (result) => result.training.verifications, POLLED)}
          empty="None has been run."
          path={paths.verification}
          what={{ head: "Against", cell: ({ sides }) => sides[0]?.model?.name ?? "Its base" }}
          result={({ improvement, status }) => <Status value={improvement ?? status} />}
        />
      </Section>
      <Section
        title="Checks"
        about="The agent's tests on live and on the model as it is served now. They show whether it can take over."
        actions={step !== "check" && <CheckAgainstLive training={training} />}
      >
        <PastRuns
          label="Checks"
          pages={usePages(CHECKS, { uid }, (result) => result.training.checks, POLLED)}
          empty="None has been run."
          path={paths.check}
          what={{ head: "In place of", cell: ({ live }) => live.model?.name ?? "Live" }}
          result={(check) => <Verdict check={check} />}
        />
      </Section>
    </>
  );
}

function Delete({ training }: Props) {
  const [, navigate] = useLocation();
  const { uid, agent, endedAt } = training;
  return (
    <FormDialog
      label="Delete"
      title="Delete this training?"
      needs="ADMIN"
      isDangerous
      onSubmit={() =>
        act(DELETE, { uid }).then(() => navigate(paths.trainings(agent.uid), { replace: true }))
      }
    >
      <p>
        {!endedAt && "It is stopped first. "}Its folder on the server goes for good, with any model in it. Its
        checks stay
        {isCandidate(training) && ", and the model stays the rollout's candidate"}.
      </p>
    </FormDialog>
  );
}
