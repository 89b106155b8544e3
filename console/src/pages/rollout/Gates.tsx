import { Link } from "wouter";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { count, plural, words } from "../../ui/format";
import { isAboutAnAllowance, PlanRequestLink, Notice, Prose } from "../../ui/Notice";
import { Section } from "../../ui/Page";
import { Badge, Status, toneOf } from "../../ui/Status";
import { Time } from "../../ui/Time";
import { IntervalBar } from "./IntervalBar";
import type { Gate, RolloutStatus } from "./status";
import { interval, points, written } from "./units";

const MEASURED: Record<string, string> = {
  cost: "Per conversation",
  compliance: "Failed a grader",
  business: "Reached the outcome",
  latency: "p95",
  time_to_first_token: "p95",
  critical: "Failed a critical category",
  errors: "Failed or failed over",
};

/** The page that does what a command in a gate's fix does. */
const PAGES: [command: string, name: string, path: (agent: string) => string][] = [
  ["duetmachines graders", "Open Graders", paths.graders],
  ["duetmachines conversations", "Open Traffic", paths.traffic],
  ["duetmachines rollout set --outcome", "Declare one in Setup", paths.agentSettings],
  ["duetmachines gateway requests", "Open Requests", paths.requests],
];

export function Gates({ status, isLive }: { status: RolloutStatus; isLive: boolean }) {
  const agent = useAgent();
  return (
    <Section
      title="Gates"
      about={
        <>
          Counted since <Time at={status.windowStartedAt} />. A gate fails once its whole bar is in the red.
        </>
      }
      actions={
        isLive && !status.stale ? <Badge tone="good">Live</Badge> : <Badge tone="warn">Not live</Badge>
      }
    >
      <div className="gates">
        <div className="gates-head" aria-hidden="true">
          <span>Gate</span>
          <span>Current model</span>
          <span>Candidate</span>
          <span>The candidate's 95% interval</span>
        </div>
        <ul>
          {status.gates.map((gate, at, gates) => (
            <GateRow key={gate.name} gate={gate} fix={gate.fix === gates[at - 1]?.fix ? null : gate.fix} />
          ))}
        </ul>
      </div>
      {status.note && (
        <Notice>
          <p>
            {status.note}{" "}
            {status.stage === "SHADOW" && (
              <Link href={`${paths.requests(agent.uid)}?show=shadowed`}>Compare the answers</Link>
            )}
          </p>
        </Notice>
      )}
      <small>
        A pass means that no harm has shown yet, which does not make the models equal. Cost and rates are
        drawn as the candidate's difference from the current model. A dashed line marks the current model's
        p95, or a rate's margin. A bar that fades out has too few samples to have an end.
      </small>
    </Section>
  );
}

/** Gates often wait for one thing, so a fix that the row above gives is left out. */
function GateRow({ gate, fix }: { gate: Gate; fix: string | null }) {
  const agent = useAgent();
  const [, name, path] = PAGES.find(([command]) => fix?.includes(command)) ?? [];
  return (
    <li className={`gate ${toneOf(gate.status)}`} aria-label={words(gate.name)}>
      <div className="gate-name">
        <h3>{words(gate.name)}</h3>
        <small>{MEASURED[gate.name]}</small>
      </div>
      <Measure gate={gate} of="current" name="Current model" />
      <Measure gate={gate} of="candidate" name="Candidate" />
      <div className="gate-drawing">
        {gate.bar && gate.redFrom !== null ? (
          <IntervalBar gate={gate} bar={gate.bar} edge={gate.redFrom} />
        ) : (
          <p className="gate-blank">
            {gate.name === "critical" ? "A single failure fails this gate" : "Nothing to compare yet"}
          </p>
        )}
        {gate.worstLoss !== null && <small>Worst loss still possible: {points(gate.worstLoss)}</small>}
      </div>
      <div className="gate-status">
        {gate.status === "WAITING" ? <Badge>Waiting</Badge> : <Status value={gate.status} />}
      </div>
      <p className="gate-reason">
        <Prose text={gate.reason} /> {fix && <Prose text={fix} />}{" "}
        {path && <Link href={path(agent.uid)}>{name}</Link>}
        {isAboutAnAllowance(fix) && <PlanRequestLink />}
      </p>
    </li>
  );
}

function Measure({ gate, of, name }: { gate: Gate; of: "current" | "candidate"; name: string }) {
  const { sample, estimate, leftOut } = gate[of];
  return (
    <div className="gate-measure">
      <small className="gate-side">{name}</small>
      <p>
        <span className="gate-value">{estimate ? written(estimate.value, gate.unit) : "–"}</span>{" "}
        <small>{plural(sample, gate.sampleOf)}</small>
      </p>
      {estimate && <small>{interval(estimate, gate.unit)}</small>}
      {leftOut.length > 0 && (
        <small>Left out: {leftOut.map((each) => `${count(each.count)} ${each.why}`).join(", ")}</small>
      )}
    </div>
  );
}
