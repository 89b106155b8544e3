import { Link, useLocation } from "wouter";
import { act } from "../../api/client";
import { useFollow } from "../../api/following";
import { graphql, type ResultOf } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { RUN, RunState } from "../../jobs/Run";
import { paths } from "../../paths";
import { AgentFrame } from "../../shell/AgentFrame";
import { useUid } from "../../shell/routing";
import { ActionButton } from "../../ui/actions";
import { Loaded } from "../../ui/Loaded";
import { Notice, Prose } from "../../ui/Notice";
import { Page, Section } from "../../ui/Page";
import { toneOf } from "../../ui/Status";
import { differenceOf } from "../configurations/naming";
import { Folded } from "../replays/Folded";
import { FreshCheck } from "./FreshCheck";
import { Patch, PATCH } from "./Patch";

const PROOF = graphql(
  `
    query FixProof($uid: ID!) {
      fixProof(uid: $uid) {
        ...RunParts
        verdict
        reasons
        checkUid
        freshCheckRefusal
        finding {
          uid
          title
        }
        freshCheck {
          uid
          verdict
        }
        sides {
          model {
            name
          }
        }
        patches {
          ...PatchParts
        }
      }
    }
  `,
  [RUN, PATCH],
);
const PROGRESS = graphql(`
  subscription FixProofProgress($uid: ID!) {
    fixProofProgress(uid: $uid) {
      status
    }
  }
`);
const CANCEL = graphql(`
  mutation CancelFixProof($uid: ID!) {
    cancelFixProof(uid: $uid) {
      __typename
    }
  }
`);
const APPLY = graphql(`
  mutation ApplyFixProof($uid: ID!) {
    applyFixProofAsConfiguration(uid: $uid) {
      ... on Configuration {
        uid
      }
    }
  }
`);

const HEADLINES = {
  PROVEN: "The patch is proven",
  NOT_PROVEN: "No patch is proven",
  PROPOSED: "A proposal, not a proof",
};

export function FixProof() {
  const uid = useUid();
  useFollow(PROGRESS, { uid });
  return (
    <Loaded read={useRead(PROOF, { uid })}>
      {({ fixProof }) => (
        <AgentFrame uid={fixProof.agent.uid} tab={fixProof.checkUid ? "models" : "findings"}>
          <Shown fixProof={fixProof} />
        </AgentFrame>
      )}
    </Loaded>
  );
}

function Shown({ fixProof: proof }: ResultOf<typeof PROOF>) {
  const { uid, agent, finding, checkUid, verdict, patches } = proof;
  const [, navigate] = useLocation();
  const last = patches.at(-1);
  const isProven = verdict === "PROVEN";
  // A proof sets the candidate against itself, so in Make it pass only the fresh check can be good news.
  const hasNoPass = isProven && !!checkUid && proof.freshCheck?.verdict !== "PASS";
  return (
    <Page
      title={checkUid ? "Make it pass" : "Fix proof"}
      about={
        checkUid ? (
          <>
            A prompt for {proof.sides[0]?.model?.name ?? "the candidate"}, aimed at the tests that it fell on
            in <Link href={paths.check(checkUid)}>its check</Link>.
          </>
        ) : (
          finding && (
            <>
              A fix of <Link href={paths.finding(agent.uid, finding.uid)}>{finding.title}</Link>
            </>
          )
        )
      }
      actions={
        isProven && (
          <ActionButton
            label="Apply as configuration"
            look={hasNoPass ? undefined : "primary"}
            onClick={() => act(APPLY, { uid }).then((added) => navigate(differenceOf(agent.uid, added.uid)))}
          />
        )
      }
    >
      <div className="stack">
        {verdict && (
          <Notice tone={hasNoPass ? "warn" : toneOf(verdict)}>
            <h2>
              {HEADLINES[verdict]}
              {hasNoPass && ", but has not passed against live"}
            </h2>
            {proof.reasons.map((reason) => (
              <p key={reason}>
                <Prose text={reason} />
              </p>
            ))}
            {isProven && <p>Applying it adds a configuration. Nothing goes live until you make it so.</p>}
          </Notice>
        )}
        <RunState run={proof} onCancel={() => act(CANCEL, { uid })} />
      </div>
      {checkUid && isProven && (
        <FreshCheck proof={uid} uid={proof.freshCheck?.uid} refusal={proof.freshCheckRefusal} />
      )}
      {last ? (
        <Section title={last.advice ? "The proposal" : `Patch ${last.number}`}>
          <Patch proof={uid} patch={last} isFinal={!!verdict} />
        </Section>
      ) : (
        !proof.endedAt && <p className="muted">No patch has been written yet.</p>
      )}
      {patches.length > 1 && (
        <Section title="Earlier patches" about="Each was built on by the next.">
          {patches.slice(0, -1).map((patch) => (
            <Folded key={patch.number} summary={`Patch ${patch.number}`}>
              <Patch proof={uid} patch={patch} isFinal />
            </Folded>
          ))}
        </Section>
      )}
    </Page>
  );
}
