import { createContext, use, type ReactNode } from "react";
import { graphql, type ResultOf } from "../api/graphql";
import { useRead } from "../api/reading";
import { paths } from "../paths";
import { words } from "../ui/format";
import { Loaded } from "../ui/Loaded";
import { Tabs } from "../ui/Page";
import { Badge } from "../ui/Status";

const AGENT = graphql(`
  query AgentFrame($agent: String!) {
    agent(agent: $agent) {
      uid
      name
      kind
      liveConfiguration {
        uid
        number
        model
      }
      rollout {
        stage
        incumbent {
          model
        }
        candidate {
          model
        }
      }
    }
  }
`);

export type Agent = ResultOf<typeof AGENT>["agent"];

const TABS = {
  models: "Models",
  traffic: "Traffic",
  findings: "Findings",
  tests: "Tests",
  configurations: "Configurations",
  review: "Review",
  graders: "Graders",
  trainings: "Training",
  rollout: "Rollout",
  agentSettings: "Setup",
} as const;
type Tab = keyof typeof TABS;

const AgentContext = createContext<Agent | null>(null);

export function useAgent(): Agent {
  const agent = use(AgentContext);
  if (!agent) throw new Error("This page is not an agent's.");
  return agent;
}

/** Duet cannot switch it by its configuration: its own code or the gateway chooses its model. */
export const switchesElsewhere = ({ kind, rollout }: Agent) => kind === "EXTERNAL" || !!rollout?.incumbent;

export function runningModel({ rollout, liveConfiguration }: Agent): string | null | undefined {
  return ((rollout?.stage === "FULL" ? rollout.candidate : rollout?.incumbent) ?? liveConfiguration)?.model;
}

/** An agent's name and tabs. A page whose address is not the agent's, such as a check, names its `tab`. */
export function AgentFrame({ uid, tab, children }: { uid: string; tab?: Tab; children: ReactNode }) {
  return (
    <Loaded read={useRead(AGENT, { agent: uid }, { isShell: true })}>
      {({ agent }) => (
        <AgentContext value={agent} key={agent.uid}>
          <div className="frame">
            <div className="row">
              <span className="frame-name">{agent.name}</span>
              <Badge>{words(agent.kind)}</Badge>
              <span className="muted">{runningModel(agent)}</span>
            </div>
            <Tabs
              label="Agent"
              current={tab && paths[tab](agent.uid)}
              tabs={Object.entries(TABS).map(([key, name]) => [name, paths[key as Tab](agent.uid)])}
            />
          </div>
          {children}
        </AgentContext>
      )}
    </Loaded>
  );
}
