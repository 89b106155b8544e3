import { Link, useLocation } from "wouter";
import { act } from "../../api/client";
import { graphql } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { useUid } from "../../shell/routing";
import { FormDialog } from "../../ui/actions";
import { Facts } from "../../ui/Figures";
import { Empty, Loaded } from "../../ui/Loaded";
import { Notice } from "../../ui/Notice";
import { Page, Section } from "../../ui/Page";
import { Badge } from "../../ui/Status";
import { Time } from "../../ui/Time";
import { Transcript } from "../../ui/Transcript";
import { Calls, Snapshots } from "./Calls";
import { Labels } from "./Labels";
import { Details, Judgment, Outcomes, Rulings } from "./Panels";
import { CONVERSATION, type Whole } from "./whole";

const DELETE = graphql(`
  mutation DeleteConversation($uid: ID!) {
    deleteConversation(uid: $uid) {
      __typename
    }
  }
`);
const REFRESH_MS = 10_000;
// The address may hold the source's own id, and the router leaves these characters of it escaped.
const RESERVED = /%(?:2[346BCF]|3[ABDF]|40)/gi;

export function Conversation() {
  const uid = useUid().replaceAll(RESERVED, decodeURIComponent);
  const read = useRead(CONVERSATION, { agent: useAgent().uid, uid }, { every: REFRESH_MS });
  return (
    <Loaded read={read}>
      {({ conversation, agent }) => (
        <Page
          title={`Conversation ${conversation.id}`}
          about={
            <>
              Started <Time at={conversation.startedAt} />
            </>
          }
          actions={<Delete uid={conversation.uid} />}
        >
          <div className="traffic-conversation">
            <div className="card">
              <Judgment conversation={conversation} />
            </div>
            <div className="traffic-transcript">
              <Section title="Transcript">
                <Turns conversation={conversation} />
              </Section>
            </div>
            <div className="card traffic-panels">
              <Rulings title="Grades" rulings={conversation.grades} />
              <Rulings title="Signals" rulings={conversation.signals} isSignal />
              <Outcomes conversation={conversation} />
              <Labels conversation={conversation} categories={agent.categories.map((each) => each.name)} />
              <Details conversation={conversation} />
            </div>
          </div>
          <Calls conversation={conversation} />
          <Snapshots conversation={conversation} />
        </Page>
      )}
    </Loaded>
  );
}

function Turns({ conversation }: { conversation: Whole }) {
  const { turns, steps, judging, textDropped } = conversation;
  if (textDropped) {
    return (
      <Empty title="Its text is no longer kept">
        <p>
          It was past the workspace's <Link href={paths.privacy}>retention</Link>. Its figures remain.
        </p>
      </Empty>
    );
  }
  if (!turns.length)
    return <Empty title="No turns have arrived">Check that its source is set to log messages.</Empty>;
  // Until it is judged again, its issues point at turns that may have moved.
  const issues = judging === "JUDGED" ? conversation.issues : [];
  return (
    <Transcript
      turns={turns}
      aside={(turn) => steps.length > 1 && turn.role === "assistant" && <span>{turn.step}</span>}
      below={(_, at) => issues.map((issue) => issue.turn === at && <Issue key={issue.uid} issue={issue} />)}
    />
  );
}

function Issue({ issue }: { issue: Whole["issues"][number] }) {
  const { finding } = issue;
  const isDismissed = finding.status === "DISMISSED";
  return (
    <div id={issue.uid} className="traffic-issue">
      <Notice tone={isDismissed ? "plain" : "warn"}>
        <p className="strong">
          Issue: <Link href={paths.finding(useAgent().uid, finding.uid)}>{finding.title}</Link>{" "}
          {isDismissed && <Badge>Dismissed</Badge>}
        </p>
        <Facts
          of={{ Said: issue.quote && <q>{issue.quote}</q>, Why: issue.explanation, Expected: issue.expected }}
        />
      </Notice>
    </div>
  );
}

function Delete({ uid }: { uid: string }) {
  const agent = useAgent();
  const [, navigate] = useLocation();
  return (
    <FormDialog
      label="Delete"
      title="Delete this conversation?"
      needs="ADMIN"
      isDangerous
      onSubmit={async () => {
        await act(DELETE, { uid });
        navigate(paths.traffic(agent.uid), { replace: true });
      }}
    >
      <p>
        Its text and its figures go for good, and so do tests made from it. Allowance that it used is not
        given back.
      </p>
    </FormDialog>
  );
}
