import { Link } from "wouter";
import { act } from "../../api/client";
import { graphql, type ResultOf } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { useAgent } from "../../shell/AgentFrame";
import { useUid } from "../../shell/routing";
import { FormDialog } from "../../ui/actions";
import { Progress, Stat, Stats } from "../../ui/Figures";
import { count, plural, words } from "../../ui/format";
import { Loaded } from "../../ui/Loaded";
import { Notice, Prose } from "../../ui/Notice";
import { Page, Section } from "../../ui/Page";
import { Status } from "../../ui/Status";
import { Time } from "../../ui/Time";
import { signalsPath } from "../traffic/addresses";
import { Alignment, ALIGNMENT } from "./Alignment";
import { categoryPath } from "./category";
import { GradingItems } from "./GradingItems";
import { Following } from "./Gradings";
import { GraderRule, SignalRule, type SignalDefinition } from "./Rule";

const GRADING = graphql(
  `
    query Grading($uid: ID!) {
      grading(uid: $uid) {
        uid
        purpose
        name
        isSignal
        rule
        status
        error
        startedBy
        createdAt
        endedAt
        progress {
          done
          planned
        }
        reservation {
          reserved
          used
          givenBack
        }
        counts {
          holds
          doesNotHold
          noVerdict
        }
        alignment {
          ...AlignmentParts
        }
      }
    }
  `,
  [ALIGNMENT],
);
const CANCEL = graphql(`
  mutation CancelGrading($uid: ID!) {
    cancelGrading(uid: $uid) {
      __typename
    }
  }
`);

interface Props {
  grading: ResultOf<typeof GRADING>["grading"];
}

export function Grading() {
  const agent = useAgent().uid;
  return (
    <Loaded read={useRead(GRADING, { uid: useUid() })}>
      {({ grading }) => {
        const { name, isSignal } = grading;
        const rule = grading.rule as SignalDefinition & { when?: unknown; expect?: unknown };
        return (
          <Page
            title={`${words(grading.purpose)} of ${name}`}
            about={<Started grading={grading} />}
            actions={
              <Link className="button" href={isSignal ? signalsPath(agent) : categoryPath(agent, name)}>
                {isSignal ? "Go to Signals" : "Go to the category"}
              </Link>
            }
          >
            <State grading={grading} />
            <Result grading={grading} />
            <GradingItems grading={grading} />
            <Section title="What it ran">
              {isSignal ? (
                <SignalRule definition={rule} />
              ) : (
                <GraderRule when={rule.when} expectations={rule.expect} />
              )}
            </Section>
          </Page>
        );
      }}
    </Loaded>
  );
}

function Started({ grading: { startedBy, createdAt, endedAt, reservation } }: Props) {
  return (
    <>
      Started by {startedBy}, <Time at={createdAt} />.{" "}
      {reservation
        ? `Judged conversations: ${count(reservation.reserved)} reserved, ${count(reservation.used)} used${endedAt ? `, ${count(reservation.givenBack)} given back` : ""}.`
        : "It uses no allowance."}
    </>
  );
}

function State({ grading: { uid, status, error, endedAt, progress } }: Props) {
  if (status === "FINISHED") return null;
  if (endedAt) {
    return (
      <Notice tone={error ? "bad" : "warn"}>
        <p className="strong">
          It {status === "FAILED" ? "failed" : "was stopped"} after {count(progress.done)} of{" "}
          {plural(progress.planned, "conversation")}.
        </p>
        {error && (
          <p>
            <Prose text={error} />
          </p>
        )}
      </Notice>
    );
  }
  return (
    <div className="card row">
      <Following uid={uid} />
      <Status value={status} />
      <Progress {...progress} of="conversations" />
      <FormDialog
        label="Stop"
        title="Stop this job?"
        submit="Stop it"
        isDangerous
        onSubmit={() => act(CANCEL, { uid })}
      >
        <p>What it has ruled on is kept. The rest of any reservation is given back.</p>
      </FormDialog>
    </div>
  );
}

function Result({ grading: { status, alignment, counts, progress } }: Props) {
  const isFinal = status === "FINISHED";
  if (alignment) return <Alignment alignment={alignment} isFinal={isFinal} />;
  if (counts) {
    const soFar = isFinal ? "" : " so far";
    return (
      <Stats>
        <Stat label={`Yes${soFar}`} value={count(counts.holds)} />
        <Stat label={`No${soFar}`} value={count(counts.doesNotHold)} />
        <Stat label={`No verdict${soFar}`} value={count(counts.noVerdict)} />
      </Stats>
    );
  }
  return (
    isFinal && (
      <Notice tone="good">
        It has read {plural(progress.done, "conversation")}, and the counts now include them.
      </Notice>
    )
  );
}
