import { useState } from "react";
import { Link } from "wouter";
import { act } from "../../api/client";
import { useFollow } from "../../api/following";
import { graphql } from "../../api/graphql";
import { usePreview, useRead } from "../../api/reading";
import { JobPreview, PREVIEW } from "../../jobs/Takes";
import { Verdict, VERDICT } from "../../jobs/Verdict";
import { paths } from "../../paths";
import { FormDialog } from "../../ui/actions";
import { Input } from "../../ui/fields";
import { Progress } from "../../ui/Figures";
import { Loaded } from "../../ui/Loaded";
import { Notice, Prose } from "../../ui/Notice";
import { Section } from "../../ui/Page";

const CHECK = graphql(
  `
    query FreshCheck($uid: ID!) {
      check(uid: $uid) {
        ...VerdictParts
        endedAt
        error
        reasons
        progress {
          done
          planned
        }
      }
    }
  `,
  [VERDICT],
);
const PROGRESS = graphql(`
  subscription FreshCheckProgress($uid: ID!) {
    checkProgress(uid: $uid) {
      status
    }
  }
`);
const TAKES = graphql(
  `
    query FreshCheckPreview($uid: ID!, $budget: Int) {
      freshCheckPreview(uid: $uid, budget: $budget) {
        ...PreviewParts
      }
    }
  `,
  [PREVIEW],
);
const START = graphql(`
  mutation StartFreshCheck($uid: ID!, $budget: Int) {
    startFreshCheck(uid: $uid, budget: $budget) {
      __typename
    }
  }
`);

export function FreshCheck({ proof, uid, refusal }: { proof: string; uid?: string; refusal: string | null }) {
  return (
    <Section
      title="Fresh check"
      about="The proof set the candidate against itself. This check sets it, patched, against live."
    >
      {uid ? (
        <Checked proof={proof} uid={uid} />
      ) : (
        <Notice tone="warn">
          <p>
            It has not started. <Prose text={refusal ?? ""} />
          </p>
          <Start proof={proof} />
        </Notice>
      )}
    </Section>
  );
}

function Checked({ proof, uid }: { proof: string; uid: string }) {
  useFollow(PROGRESS, { uid });
  return (
    <Loaded read={useRead(CHECK, { uid })}>
      {({ check }) => (
        <div className="card stack tight">
          <div className="row spread">
            <Verdict check={check} />
            <Link href={paths.check(uid)}>Open the check</Link>
          </div>
          {!check.endedAt && <Progress {...check.progress} of="replays" />}
          {(check.verdict ? check.reasons : check.error ? [check.error] : []).map((reason) => (
            <p key={reason}>
              <Prose text={reason} />
            </p>
          ))}
          {check.endedAt && !check.verdict && <Start proof={proof} />}
        </div>
      )}
    </Loaded>
  );
}

function Start({ proof }: { proof: string }) {
  return (
    <div>
      <FormDialog
        label="Start the fresh check"
        submit="Start"
        onSubmit={(values) => act(START, { uid: proof, budget: values.number("budget") })}
      >
        <Terms uid={proof} />
      </FormDialog>
    </div>
  );
}

function Terms({ uid }: { uid: string }) {
  const [budget, setBudget] = useState("");
  const margin = usePreview(TAKES, { uid, budget: null }).data?.marginPoints;
  return (
    <>
      {margin != null && (
        <Input
          label="Budget in replays"
          name="budget"
          type="number"
          min={1}
          hint={`It is decisive, with a ${margin}-point margin. Left empty, the budget is the first check's.`}
          value={budget}
          onChange={({ target }) => setBudget(target.value)}
        />
      )}
      <JobPreview query={TAKES} variables={{ uid, budget: budget ? Math.trunc(Number(budget)) : null }} />
    </>
  );
}
