import { Link } from "wouter";
import { graphql, type ResultOf } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { paths } from "../../paths";
import { AgentFrame } from "../../shell/AgentFrame";
import { useUid } from "../../shell/routing";
import { Facts } from "../../ui/Figures";
import { Loaded } from "../../ui/Loaded";
import { Notice } from "../../ui/Notice";
import { Page } from "../../ui/Page";
import { Status } from "../../ui/Status";
import { Time } from "../../ui/Time";
import { modelsTab } from "../models/ModelsPage";
import { Corrections, Revert } from "./changes";
import { Guard } from "./Guard";
import { moveOf, ORIGINS, SWITCH, Verified } from "./parts";

const READ = graphql(
  `
    query Switch($uid: ID!) {
      switch(uid: $uid) {
        ...SwitchSummary
        endedAt
        warnings
        howToRevert {
          by
          label
          text
        }
      }
    }
  `,
  [SWITCH],
);

type Switch = ResultOf<typeof READ>["switch"];

const MEANINGS: Partial<Record<Switch["status"], string>> = {
  SUPERSEDED: "A later switch ended it.",
  DISMISSED: "It has no savings, and ends no other switch.",
};

export function SwitchPage() {
  return (
    <Loaded read={useRead(READ, { uid: useUid() })}>
      {({ switch: made }) => (
        <AgentFrame uid={made.agent.uid} tab="models">
          <Page
            title={`Switch from ${moveOf(made)}`}
            about={<Link href={modelsTab(made.agent.uid, "Savings")}>See the agent's savings</Link>}
            actions={<Corrections made={made} />}
          >
            {made.warnings.map((warning) => (
              <Notice key={warning} tone="warn">
                {warning}
              </Notice>
            ))}
            <About made={made} />
            {made.status !== "DISMISSED" && <Guard made={made} />}
            {made.howToRevert && <Revert made={made} how={made.howToRevert} />}
          </Page>
        </AgentFrame>
      )}
    </Loaded>
  );
}

function About({ made }: { made: Switch }) {
  const { status, verifiedBy: check } = made;
  return (
    <div className="card">
      <Facts
        of={{
          Status: (
            <>
              <Status value={status} /> {MEANINGS[status]}
            </>
          ),
          Check: (
            <>
              <Verified by={check} />{" "}
              {check ? (
                <>
                  <Link href={paths.check(check.uid)}>A check passed</Link> before it.{" "}
                  {check.decisive?.notRuledOut}
                </>
              ) : (
                "In the 90 days before it, this model passed no check, or regressed after passing."
              )}
            </>
          ),
          Made: <Time at={made.switchedAt} />,
          Ended: (status === "REVERTED" || status === "SUPERSEDED") && <Time at={made.endedAt} />,
          "Recorded by": ORIGINS[made.origin],
        }}
      />
    </div>
  );
}
