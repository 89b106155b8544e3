import { useLocation } from "wouter";
import { act } from "../../api/client";
import { useFollow } from "../../api/following";
import { graphql, type ResultOf } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { JobState } from "../../jobs/Run";
import { paths } from "../../paths";
import { AgentFrame } from "../../shell/AgentFrame";
import { useUid } from "../../shell/routing";
import { FormDialog } from "../../ui/actions";
import { Facts, Stat, Stats } from "../../ui/Figures";
import { count, plural } from "../../ui/format";
import { Loaded } from "../../ui/Loaded";
import { Notice } from "../../ui/Notice";
import { Page, Section } from "../../ui/Page";
import { Time } from "../../ui/Time";
import { Folded } from "../replays/Folded";
import { Examples, Omitted } from "./Entries";
import { StartTraining } from "./StartTraining";
import { NoTrainer } from "./trainers";

const DATASET = graphql(`
  query Dataset($uid: ID!) {
    dataset(uid: $uid) {
      uid
      number
      status
      error
      startedBy
      createdAt
      endedAt
      progress {
        done
        planned
      }
      agent {
        uid
      }
      selection {
        since
        until
        model
        passedGraders
        outcomes {
          name
          happened
        }
        labelledGood
        passedLabels
        keepBad
        most
        maxTokens
        validationPercent
      }
      step
      examples
      trainExamples
      validationExamples
      erasedExamples
      cautions
      longestTokens
      leftOut {
        omission
        explanation
        conversations
      }
    }
  }
`);
const PROGRESS = graphql(`
  subscription DatasetProgress($uid: ID!) {
    datasetProgress(uid: $uid) {
      status
    }
  }
`);
const CANCEL = graphql(`
  mutation CancelDataset($uid: ID!) {
    cancelDataset(uid: $uid) {
      __typename
    }
  }
`);
const DELETE = graphql(`
  mutation DeleteDataset($uid: ID!) {
    deleteDataset(uid: $uid) {
      __typename
    }
  }
`);

type Props = ResultOf<typeof DATASET>;

export function DatasetPage() {
  const uid = useUid();
  useFollow(PROGRESS, { uid });
  return (
    <Loaded read={useRead(DATASET, { uid })}>
      {({ dataset }) => (
        <AgentFrame uid={dataset.agent.uid} tab="trainings">
          <Shown dataset={dataset} />
        </AgentFrame>
      )}
    </Loaded>
  );
}

function Shown({ dataset }: Props) {
  const { uid, status, examples, erasedExamples } = dataset;
  const isBuilt = status === "FINISHED";
  const isAbandoned = !!dataset.endedAt && !isBuilt;
  const isUsable = isBuilt && examples > 0;
  return (
    <Page
      title={`Dataset ${dataset.number}`}
      about="Production conversations as training examples, without duplicates or those that tests were built from."
      actions={
        <>
          <Delete dataset={dataset} />
          {isUsable && <StartTraining dataset={uid} number={dataset.number} />}
        </>
      }
    >
      <div className="stack">
        <JobState
          job={dataset}
          of="conversations"
          stopping={{ says: "A dataset that is stopped cannot be downloaded or trained on." }}
          onCancel={() => act(CANCEL, { uid })}
        >
          It uses no allowance.
        </JobState>
        {!isAbandoned && <Counts dataset={dataset} />}
        {isBuilt &&
          dataset.cautions.map((caution) => (
            <Notice key={caution} tone="warn">
              {caution}
            </Notice>
          ))}
        {erasedExamples > 0 && (
          <Notice tone="warn">
            It has lost {plural(erasedExamples, "example")}, since conversations were deleted or passed the
            retention.
          </Notice>
        )}
        {isBuilt && !examples && (
          <Notice tone="warn">
            It has no examples. See what was left out, and build another that asks for less.
          </Notice>
        )}
        {isUsable && <NoTrainer />}
      </div>
      <div className="columns">
        <Selection dataset={dataset} />
        {!isAbandoned && <LeftOut dataset={dataset} />}
      </div>
      {isUsable && <Downloads dataset={dataset} />}
      {!isAbandoned && examples > 0 && <Examples uid={uid} />}
    </Page>
  );
}

function Counts({ dataset }: Props) {
  const { examples, leftOut, longestTokens } = dataset;
  return (
    <Stats>
      <Stat
        label={dataset.endedAt ? "Examples" : "Examples so far"}
        value={count(examples)}
        note={examples > 0 && `Up to about ${plural(longestTokens, "token")}`}
      />
      <Stat label="To train on" value={count(dataset.trainExamples)} />
      <Stat label="For validation" value={count(dataset.validationExamples)} />
      <Stat label="Left out" value={count(leftOut.reduce((sum, each) => sum + each.conversations, 0))} />
    </Stats>
  );
}

function Selection({ dataset: { selection, step } }: Props) {
  const { since, until, most, validationPercent } = selection;
  const labels = [
    ...(selection.labelledGood ? ["Good as a whole"] : []),
    ...selection.passedLabels.map((name) => `Passed in ${name}`),
  ];
  const outcomes = selection.outcomes.map(
    ({ name, happened }) => `${name} ${happened ? "happened" : "did not happen"}`,
  );
  return (
    <Section title="What was asked for">
      <Facts
        of={{
          Dates: !since && !until && "Any",
          From: since && <Time at={since} />,
          Before: until && <Time at={until} />,
          Model: selection.model ?? "Any",
          Step: step || null,
          "Graders passed": selection.passedGraders.join(", ") || null,
          Outcomes: outcomes.join(", ") || null,
          "Labels from Review": labels.join(", ") || null,
          "Those that went badly": selection.keepBad ? "Kept" : "Left out",
          "Most examples": most !== null && `The newest ${count(most)}`,
          "Most tokens": `${count(selection.maxTokens)} in one example`,
          Validation: validationPercent ? `About ${validationPercent}% of conversations` : "None",
        }}
      />
    </Section>
  );
}

function LeftOut({ dataset: { uid, leftOut, endedAt } }: Props) {
  return (
    <Section
      title="What was left out"
      about={leftOut.length > 1 && "Each counts under the first reason that applies."}
    >
      {!leftOut.length && <p className="muted">{endedAt ? "Nothing." : "Nothing so far."}</p>}
      {leftOut.map(({ omission, explanation, conversations }) => (
        <Folded key={omission} summary={`${plural(conversations, "conversation")}: ${explanation}`}>
          <Omitted uid={uid} omission={omission} explanation={explanation} />
        </Folded>
      ))}
    </Section>
  );
}

function Downloads({ dataset: { uid, trainExamples, validationExamples } }: Props) {
  // Not `exportUrl`, which names the server's public address: the browser may be signed in at another.
  const link = (name: string, query = "") => (
    <a className="button" href={`/api/datasets/${uid}.jsonl${query}`} download>
      {name}
    </a>
  );
  return (
    <Section title="Download" about="Chat JSON Lines, with each example's prompt and tools.">
      <div className="row">
        {link("All examples")}
        {trainExamples > 0 && link("Train split", "?split=train")}
        {validationExamples > 0 && link("Validation split", "?split=validation")}
      </div>
    </Section>
  );
}

function Delete({ dataset: { uid, number, agent } }: Props) {
  const [, navigate] = useLocation();
  return (
    <FormDialog
      label="Delete"
      title={`Delete dataset ${number}?`}
      needs="ADMIN"
      isDangerous
      onSubmit={() =>
        act(DELETE, { uid }).then(() => navigate(paths.trainings(agent.uid), { replace: true }))
      }
    >
      <p>Its examples go for good, and the conversations stay. Its trainings must be deleted first.</p>
    </FormDialog>
  );
}
