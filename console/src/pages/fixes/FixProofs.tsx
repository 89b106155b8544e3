import { graphql } from "../../api/graphql";
import { usePages } from "../../api/reading";
import { Verdict, VERDICT } from "../../jobs/Verdict";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { Section } from "../../ui/Page";
import { Status } from "../../ui/Status";
import { PAST_RUN, PastRuns, POLLED } from "../replays/PastRuns";

const PAST = graphql(
  `
    query FixProofs($agent: String!, $after: String) {
      agent(agent: $agent) {
        fixProofs(first: 5, after: $after) {
          nodes {
            ...PastRunParts
            verdict
            checkUid
            freshCheck {
              ...VerdictParts
            }
            finding {
              title
            }
          }
          pageInfo {
            hasNextPage
            endCursor
          }
          totalCount
        }
      }
    }
  `,
  [PAST_RUN, VERDICT],
);

export function FixProofs() {
  const agent = useAgent();
  const pages = usePages(PAST, { agent: agent.uid }, (result) => result.agent.fixProofs, POLLED);
  if (!agent.liveConfiguration) return null;
  return (
    <Section title="Fixes">
      <PastRuns
        label="Fixes"
        pages={pages}
        empty="None has been proposed. Open a finding to ask for one."
        path={paths.fixProof}
        what={{
          head: "Fix of",
          cell: ({ finding }) => finding?.title ?? "A check's candidate (Make it pass)",
        }}
        result={({ verdict, checkUid, freshCheck }) =>
          checkUid && verdict === "PROVEN" ? (
            <>
              Proven. Against live:{" "}
              {freshCheck ? <Verdict check={freshCheck} /> : <Status value="NOT_CHECKED" />}
            </>
          ) : (
            verdict && <Status value={verdict} />
          )
        }
      />
    </Section>
  );
}
