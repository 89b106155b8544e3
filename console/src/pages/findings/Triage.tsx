import { useLocation } from "wouter";
import { act } from "../../api/client";
import { graphql } from "../../api/graphql";
import { usePages } from "../../api/reading";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { ActionButton, FormDialog } from "../../ui/actions";
import { Input, Select } from "../../ui/fields";
import { useHold } from "../../ui/Form";
import { Paged } from "../../ui/Loaded";

const OTHERS = graphql(`
  query MergeTargets($agent: String!, $after: String) {
    findings(agent: $agent, first: 200, after: $after) {
      nodes {
        uid
        title
        status
      }
      pageInfo {
        hasNextPage
        endCursor
      }
    }
  }
`);
const DISMISS = graphql(`
  mutation DismissFinding($uid: ID!, $reason: String) {
    dismissFinding(uid: $uid, reason: $reason) {
      __typename
    }
  }
`);
const MARK_FIXED = graphql(`
  mutation MarkFindingFixed($uid: ID!, $reason: String) {
    markFindingFixed(uid: $uid, reason: $reason) {
      __typename
    }
  }
`);
const REOPEN = graphql(`
  mutation ReopenFinding($uid: ID!) {
    reopenFinding(uid: $uid) {
      __typename
    }
  }
`);
const MERGE = graphql(`
  mutation MergeFinding($uid: ID!, $into: ID!) {
    mergeFinding(uid: $uid, into: $into) {
      ... on Finding {
        uid
      }
    }
  }
`);

export function Triage({ uid, isOpen }: { uid: string; isOpen: boolean }) {
  const agent = useAgent();
  const [, navigate] = useLocation();
  if (!isOpen) return <ActionButton label="Reopen" onClick={() => act(REOPEN, { uid })} />;
  const reason = <Input label="Reason" name="reason" hint="Optional." />;
  return (
    <>
      <FormDialog
        label="Merge"
        title="Merge this finding"
        onSubmit={(values) =>
          act(MERGE, { uid, into: values.text("into") }).then((kept) =>
            navigate(paths.finding(agent.uid, kept.uid)),
          )
        }
      >
        <p>
          Its issues and tests then count under the other, and so do later ones. Reopening it undoes this.
        </p>
        <Target except={uid} />
      </FormDialog>
      <FormDialog
        label="Dismiss"
        title="Dismiss this finding"
        onSubmit={(values) => act(DISMISS, { uid, reason: values.optional("reason") })}
      >
        <p>For what is no real fault. It still collects issues, but no run takes its tests.</p>
        {reason}
      </FormDialog>
      <FormDialog
        label="Mark fixed"
        title="Mark this finding fixed"
        onSubmit={(values) => act(MARK_FIXED, { uid, reason: values.optional("reason") })}
      >
        <p>Its tests stay, and it opens again if a later conversation shows it.</p>
        {reason}
      </FormDialog>
    </>
  );
}

function Target({ except }: { except: string }) {
  const pages = usePages(OTHERS, { agent: useAgent().uid }, (result) => result.findings);
  const others = pages.data?.filter(({ uid }) => uid !== except);
  useHold(!others?.length);
  return (
    <Paged
      pages={{ ...pages, data: others }}
      empty={<p className="muted">The agent has no other finding.</p>}
    >
      {(findings) => (
        <Select
          label="Merge it into"
          name="into"
          choices={findings.map(({ uid, title, status }) => [
            uid,
            status === "OPEN" ? title : `${title} (${status.toLowerCase()})`,
          ])}
        />
      )}
    </Paged>
  );
}
