import { graphql } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { VERDICT } from "../../jobs/Verdict";
import { useAgent } from "../../shell/AgentFrame";

const LATEST = graphql(
  `
    query PatchedPasses($agent: String!) {
      agent(agent: $agent) {
        fixProofs(first: 20) {
          nodes {
            checkUid
            freshCheck {
              ...VerdictParts
            }
          }
        }
      }
    }
  `,
  [VERDICT],
);

/** For a check that did not pass, the one in which its candidate did after Make it pass. */
export function usePatchedPasses() {
  const proofs = useRead(LATEST, { agent: useAgent().uid }).data?.agent.fixProofs.nodes ?? [];
  return (check: { uid: string } | null | undefined) =>
    proofs.find(
      ({ checkUid, freshCheck }) =>
        checkUid === check?.uid && freshCheck?.verdict === "PASS" && !freshCheck.provesNothing,
    )?.freshCheck;
}
