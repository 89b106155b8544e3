import { graphql } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { useAgent } from "../../shell/AgentFrame";

const LATEST = graphql(`
  query LatestSwitches($agent: String!) {
    switches(agent: $agent, first: 10) {
      nodes {
        uid
        status
        fromModel
        toModel
        warnings
        guardAlert {
          title
        }
      }
    }
  }
`);

export function useLiveSwitch() {
  const read = useRead(LATEST, { agent: useAgent().uid });
  return { read, live: read.data?.switches.nodes.find((each) => each.status === "LIVE") };
}
