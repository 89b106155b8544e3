import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { Tabs } from "../../ui/Page";
import { signalsPath } from "./addresses";

export function TrafficTabs() {
  const { uid } = useAgent();
  return (
    <Tabs
      small
      label="Traffic"
      tabs={[
        ["Conversations", paths.traffic(uid)],
        ["Signals", signalsPath(uid)],
      ]}
    />
  );
}
