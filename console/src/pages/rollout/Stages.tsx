import { Link } from "wouter";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { words } from "../../ui/format";
import { Notice, Prose } from "../../ui/Notice";
import { Mark } from "../../ui/Status";
import { MEANINGS, place, STAGES } from "./places";
import type { RolloutStatus } from "./status";
import { written } from "./units";

const LIST = new Intl.ListFormat("en-GB");

export function Stages({ status }: { status: RolloutStatus }) {
  const here = STAGES.indexOf(status.stage);
  return (
    <ol className="stages" aria-label="Stages">
      {STAGES.map((stage, at) => (
        <li key={stage} aria-current={at === here ? "step" : undefined} data-passed={at < here}>
          <span className="stage-number" aria-hidden="true">
            {at < here ? <Mark tone="good" /> : at + 1}
          </span>
          <span className="strong">{at === here ? place(status) : words(stage)}</span>
          <small>
            {at === here && status.observedShare !== null
              ? `The candidate has had ${status.observedShare.toFixed(1)}% of new conversations.`
              : MEANINGS[stage]}
          </small>
        </li>
      ))}
    </ol>
  );
}

/** Whether it can go on, and if not, what it is waiting for. */
export function NextStep({
  status,
  isServed,
  wasTakenBack,
}: {
  status: RolloutStatus;
  isServed: boolean;
  wasTakenBack: boolean;
}) {
  const agent = useAgent();
  if (status.stage === "FULL") {
    return (
      <Notice>
        <p>
          <span className="strong">This is the last stage, and it has no gates.</span>{" "}
          {status.errorRate &&
            `${written(status.errorRate.value, "RATE")} of the candidate's requests have failed or failed over. `}
          {isServed
            ? "The operator serves this candidate, so it stays at full and is not promoted."
            : "The current model still takes over when the candidate fails. Promote the candidate once you no longer need that."}
        </p>
      </Notice>
    );
  }
  if (!status.candidateModel) {
    return (
      <Notice>
        <p>
          <span className="strong">There is no candidate to roll out.</span>{" "}
          <Link href={paths.gateway(agent.uid)}>Set one in Gateway</Link>, or{" "}
          <Link href={paths.models(agent.uid)}>find one in Models</Link>.
        </p>
      </Notice>
    );
  }
  if (status.obstacles.length) return <Obstacles status={status} />;
  if (wasTakenBack) return null;
  return (
    <Notice tone="good">
      <p>
        <span className="strong">Ready to advance.</span>{" "}
        {status.stage === "PASSTHROUGH"
          ? "Shadow comes next, and changes nothing for customers."
          : `All ${status.gates.length} gates pass, and the candidate qualifies.`}
      </p>
    </Notice>
  );
}

function Obstacles({ status }: { status: RolloutStatus }) {
  const agent = useAgent();
  const named = (wanted: string) =>
    status.gates.filter((gate) => gate.status === wanted).map((gate) => words(gate.name).toLowerCase());
  const [failing, waiting] = [named("FAIL"), named("WAITING")];
  const rules = status.obstacles.filter(({ code }) => code !== "GATES_NOT_PASSED" && code !== "STALE_DATA");
  return (
    <Notice tone={failing.length ? "bad" : "warn"}>
      <p>
        <span className="strong">It cannot advance yet.</span>{" "}
        {failing.length > 0 && `Failing: ${LIST.format(failing)}. `}
        {waiting.length > 0 && `Waiting: ${LIST.format(waiting)}. `}
        {status.stale && "The data has to catch up first."}
      </p>
      {rules.map(({ code, subject, message, remedy }) => (
        <p key={subject}>
          {code === "NOT_QUALIFIED" ? (
            <>
              <Prose text={message} /> To serve more customers it needs a passing check, or an owner's
              override.
            </>
          ) : code === "NOT_GRADABLE" ? (
            <>
              <Prose text={message} /> <Link href={paths.graders(agent.uid)}>Publish a grader</Link>
            </>
          ) : (
            <Prose text={`${message} ${remedy}`} />
          )}
        </p>
      ))}
    </Notice>
  );
}

export function Warnings({ warnings }: { warnings: string[] }) {
  if (!warnings.length) return null;
  return (
    <Notice tone="warn">
      {warnings.map((warning) => (
        <p key={warning}>
          <Prose text={warning} />
        </p>
      ))}
    </Notice>
  );
}
