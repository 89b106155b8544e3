import { graphql } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { useViewer } from "../../shell/viewer";
import { Loaded } from "../../ui/Loaded";
import { Page } from "../../ui/Page";
import { Alerts, Shutdowns } from "./Alerts";
import { FirstVerdict } from "./FirstVerdict";
import { OFTEN_MS } from "./pace";
import { Rollouts } from "./Rollouts";
import { Savings } from "./Savings";
import { Verdicts } from "./Verdicts";

const HOME = graphql(`
  query Home {
    agents(first: 0) {
      totalCount
    }
    checks(withVerdict: true, first: 0) {
      totalCount
    }
  }
`);

export function Home() {
  const { workspace } = useViewer();
  return (
    <Page title="Home" about={workspace.name}>
      <Loaded read={useRead(HOME, {}, { every: OFTEN_MS })}>
        {({ agents, checks }) => (
          <>
            {agents.totalCount > 0 && <Shutdowns />}
            {checks.totalCount === 0 && <FirstVerdict />}
            {agents.totalCount > 0 && (
              <>
                <Savings />
                <Verdicts />
                <div className="columns">
                  <Rollouts />
                  <Alerts />
                </div>
              </>
            )}
          </>
        )}
      </Loaded>
    </Page>
  );
}
