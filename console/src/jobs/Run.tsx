import type { ReactNode } from "react";
import { graphql, type ResultOf, type Role } from "../api/graphql";
import { FormDialog } from "../ui/actions";
import { Progress } from "../ui/Figures";
import { count } from "../ui/format";
import { Notice, Prose } from "../ui/Notice";
import { Status } from "../ui/Status";
import { Time } from "../ui/Time";

export const RUN = graphql(`
  fragment RunParts on Run {
    uid
    status
    error
    startedBy
    createdAt
    endedAt
    agent {
      uid
      name
    }
    progress {
      done
      planned
    }
    reservation {
      reserved
      used
      givenBack
    }
  }
`);

type Run = Omit<ResultOf<typeof RUN>, "__typename" | "agent">;

interface JobProps {
  job: Omit<Run, "reservation">;
  /** What its progress is counted in. */
  of: string;
  /** What stopping it does, and who may. */
  stopping: { says: string; needs?: Role };
  onCancel: () => Promise<unknown>;
  activity?: string | null;
  /** Small print after who started it. */
  children?: ReactNode;
}

/** A job's progress while it goes, and afterwards why it failed. */
export function JobState({ job, of, stopping, onCancel, activity, children }: JobProps) {
  return (
    <div className="stack">
      {!job.endedAt && (
        <div className="card stack tight">
          <div className="row">
            <Status value={job.status} />
            <Progress {...job.progress} of={of} />
            <FormDialog
              label="Stop"
              title="Stop this job?"
              submit="Stop it"
              needs={stopping.needs}
              isDangerous
              onSubmit={onCancel}
            >
              <p>{stopping.says}</p>
            </FormDialog>
          </div>
          {activity && <p className="said">{activity}</p>}
        </div>
      )}
      {job.error && (
        <Notice tone="bad">
          <p>
            <Prose text={job.error} />
          </p>
        </Notice>
      )}
      {job.status === "CANCELLED" && <Notice tone="warn">It was stopped before it finished.</Notice>}
      <small>
        Started by {job.startedBy}, <Time at={job.createdAt} />. {children}
      </small>
    </div>
  );
}

/** The state of a job of replays, with what it used. */
export function RunState({ run, onCancel }: { run: Run; onCancel: () => Promise<unknown> }) {
  const { reserved, used, givenBack } = run.reservation;
  const says = "Replays that have finished stay counted. The rest of its reservation is given back.";
  return (
    <JobState job={run} of="replays" stopping={{ says }} onCancel={onCancel}>
      Simulated conversations: {count(reserved)} reserved, {count(used)} used
      {run.endedAt && `, ${count(givenBack)} given back`}.
    </JobState>
  );
}
