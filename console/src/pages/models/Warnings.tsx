import { Link } from "wouter";
import { graphql } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { Loaded } from "../../ui/Loaded";
import { Notice, PlanRequestLink, Prose } from "../../ui/Notice";
import { RebuildTests } from "../checks/offers";
import { StartCheck, useOutlook } from "../checks/StartCheck";

const SHUTDOWNS = graphql(`
  query AgentShutdowns($agent: String!) {
    shutdownWarnings(agent: $agent) {
      nodes {
        model
        message
        candidates {
          name
        }
      }
    }
  }
`);

export function Shutdowns() {
  const read = useRead(SHUTDOWNS, { agent: useAgent().uid });
  if (!read.data && !read.error) return null;
  return (
    <Loaded read={read}>
      {({ shutdownWarnings }) =>
        shutdownWarnings.nodes.map(({ model, message, candidates }) => (
          <Notice key={model} tone="warn">
            <p className="strong">{message}</p>
            <div className="row">
              {candidates.map(({ name }) => (
                <StartCheck key={name} model={name} label={`Check ${name}`} />
              ))}
              {!candidates.length && "The catalog has no model to take its place. Ask the operator for one."}
            </div>
          </Notice>
        ))
      }
    </Loaded>
  );
}

/** Why no check can start. A lack of tests is none, since Check makes them. */
export function Obstacle() {
  const agent = useAgent();
  const { obstacle } = useOutlook();
  if (agent.kind === "ENDPOINT") {
    return (
      <Notice>
        <p>
          An endpoint chooses its own model, so this agent cannot be checked. Serve the other model at a
          second URL, add that under <Link href={paths.configurations(agent.uid)}>Configurations</Link>, and
          compare the two.
        </p>
      </Notice>
    );
  }
  if (!agent.liveConfiguration) {
    return (
      <Notice>
        <p>
          A check needs the agent's prompt and tools. Adopt them from its traffic, under{" "}
          <Link href={paths.configurations(agent.uid)}>Configurations</Link>.
        </p>
      </Notice>
    );
  }
  if (!obstacle || obstacle.code === "NO_TESTS") return null;
  return (
    <Notice tone="warn">
      <p>
        <span className="strong">No check can start.</span> <Prose text={obstacle.message} />
      </p>
      <div>
        {obstacle.code === "NO_TEST_REACHES_ITS_POINT" ? <RebuildTests /> : <Prose text={obstacle.remedy} />}{" "}
        {obstacle.code === "ALLOWANCE_EXCEEDED" && <PlanRequestLink />}
      </div>
    </Notice>
  );
}
