import { graphql, type ResultOf } from "../api/graphql";
import { words } from "../ui/format";
import { Badge, Status, toneOf } from "../ui/Status";

export const VERDICT = graphql(`
  fragment VerdictParts on Check {
    uid
    status
    verdict
    provesNothing
    decisive {
      marginPoints
    }
  }
`);

/** A decisive verdict is never shown without its margin. */
export function Verdict({ check }: { check: ResultOf<typeof VERDICT> }) {
  if (!check.verdict) return <Status value={check.status} />;
  if (check.provesNothing) return <Badge tone="warn">Proves nothing</Badge>;
  return (
    <Badge tone={toneOf(check.verdict)}>
      {words(check.verdict)}
      {check.decisive && ` (${check.decisive.marginPoints}-point margin)`}
    </Badge>
  );
}
