import { plural } from "../../ui/format";
import { Badge, Status } from "../../ui/Status";

interface Judged {
  judging: string;
  issues: readonly { finding: { status: string } }[];
}

/** Only a conversation whose present turns were judged is ever said to have no issue. */
export function JudgmentBadge({ conversation: { judging, issues } }: { conversation: Judged }) {
  if (judging === "OPEN") return <Badge>Still open</Badge>;
  if (judging === "HISTORY") return <Badge>Not judged</Badge>;
  if (judging !== "JUDGED") return <Status value={judging} />;
  const standing = issues.filter((issue) => issue.finding.status !== "DISMISSED").length;
  if (standing) return <Badge tone="bad">{plural(standing, "issue")}</Badge>;
  if (issues.length) return <Badge>{plural(issues.length, "dismissed issue")}</Badge>;
  return <Badge tone="good">No issue</Badge>;
}
