import type { ReactNode } from "react";
import { Link } from "wouter";
import { graphql } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";

const SERVED = graphql(`
  query ServedTrainings($agent: String!) {
    agent(agent: $agent) {
      trainings {
        nodes {
          uid
          serving {
            model
          }
        }
      }
    }
  }
`);

/** A check knows only its model's name. Unless just one training is served under that, this leads to the list. */
export function TrainingLink({
  model,
  ...rest
}: {
  model?: string;
  className?: string;
  children: ReactNode;
}) {
  const agent = useAgent().uid;
  const trainings = useRead(SERVED, { agent }, { isShell: true }).data?.agent.trainings.nodes ?? [];
  const [only, another] = trainings.filter(({ serving }) => serving && serving.model === model);
  return <Link href={only && !another ? paths.training(only.uid) : paths.trainings(agent)} {...rest} />;
}
