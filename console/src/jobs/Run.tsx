import { graphql, type ResultOf } from "../api/graphql";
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

/** A run's progress while it goes, and afterwards why it failed or what it used. */
export function RunState({ run, onCancel }: { run: Run; onCancel: () => Promise<unknown> }) {
  const { reserved, used, givenBack } = run.reservation;
  return (
    <div className="stack">
      {!run.endedAt && (
        <div className="card row">
          <Status value={run.status} />
          <Progress {...run.progress} of="replays" />
          <FormDialog label="Stop" title="Stop this job?" submit="Stop it" isDangerous onSubmit={onCancel}>
            <p>Replays that have finished stay counted. The rest of its reservation is given back.</p>
          </FormDialog>
        </div>
      )}
      {run.error && (
        <Notice tone="bad">
          <p>
            <Prose text={run.error} />
          </p>
        </Notice>
      )}
      {run.status === "CANCELLED" && <Notice tone="warn">It was stopped before it finished.</Notice>}
      <small>
        Started by {run.startedBy}, <Time at={run.createdAt} />. Simulated conversations: {count(reserved)}{" "}
        reserved, {count(used)} used{run.endedAt && `, ${count(givenBack)} given back`}.
      </small>
    </div>
  );
}
