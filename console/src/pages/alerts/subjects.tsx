import { Link } from "wouter";
import { act } from "../../api/client";
import { graphql, type ResultOf } from "../../api/graphql";
import { paths } from "../../paths";
import { ActionButton } from "../../ui/actions";

export const ALERT = graphql(`
  fragment AlertParts on Alert {
    uid
    createdAt
    kind
    title
    agentUid
    subjectUid
    status
    notDeliveredReason
  }
`);
const SEND = graphql(`
  mutation SendAlert($uid: ID!) {
    sendAlert(uid: $uid) {
      __typename
    }
  }
`);

type Alert = ResultOf<typeof ALERT>;

function subjectOf({ kind, agentUid, subjectUid }: Alert): [label: string, path: string] | null {
  if (kind === "TEST") return ["See the channels", paths.channels];
  if (kind === "VERDICT" && subjectUid) return ["See the check", paths.check(subjectUid)];
  if (kind === "OUTCOME_GUARD" && subjectUid) return ["See the switch", paths.switch(subjectUid)];
  if (!agentUid) return null;
  if (kind === "REQUEST_LOG") return ["See the requests", paths.requests(agentUid)];
  if (kind === "ROLLBACK" || kind === "STALE_DATA") return ["See the rollout", paths.rollout(agentUid)];
  return ["See the models", paths.models(agentUid)];
}

export function SubjectLink({ alert, look }: { alert: Alert; look: "primary" | "quiet" }) {
  const subject = subjectOf(alert);
  return (
    subject && (
      <Link className={`button ${look}`} href={subject[1]}>
        {subject[0]}
      </Link>
    )
  );
}

export function SendAgain({ alert, look }: { alert: Alert; look?: "quiet" }) {
  if (alert.kind === "TEST") return null;
  return (
    <ActionButton
      label="Send again"
      look={look}
      needs="ADMIN"
      onClick={() => act(SEND, { uid: alert.uid })}
    />
  );
}
