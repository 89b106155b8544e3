import type { ComponentProps } from "react";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { Page, Tabs } from "../../ui/Page";

/** One of the three pages under an agent's Rollout tab. */
export function RolloutPage(props: ComponentProps<typeof Page>) {
  const { uid } = useAgent();
  return (
    <div className="stack">
      <Tabs
        small
        label="Rollout"
        tabs={[
          ["Stages and gates", paths.rollout(uid)],
          ["Gateway", paths.gateway(uid)],
          ["Requests", paths.requests(uid)],
        ]}
      />
      <Page {...props} />
    </div>
  );
}
