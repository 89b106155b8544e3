import { Link } from "wouter";
import { act } from "../../api/client";
import { useFollow } from "../../api/following";
import { graphql } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { RunState } from "../../jobs/Run";
import { paths } from "../../paths";
import { AgentFrame } from "../../shell/AgentFrame";
import { useUid } from "../../shell/routing";
import { words } from "../../ui/format";
import { Loaded } from "../../ui/Loaded";
import { Prose } from "../../ui/Notice";
import { Page } from "../../ui/Page";
import { Mark, toneOf } from "../../ui/Status";
import { candidateName, CHECK, liveName, type Check } from "./check";
import { CheckedTests } from "./CheckedTests";
import { Coverage } from "./Coverage";
import { Interval } from "./Interval";
import { Measures } from "./Measures";
import { ApplyAsConfiguration, NextSteps } from "./NextSteps";

const PROGRESS = graphql(`
  subscription CheckProgress($uid: ID!) {
    checkProgress(uid: $uid) {
      uid
    }
  }
`);
const CANCEL = graphql(`
  mutation CancelCheck($uid: ID!) {
    cancelCheck(uid: $uid) {
      __typename
    }
  }
`);

export function CheckCard() {
  const uid = useUid();
  useFollow(PROGRESS, { uid });
  return (
    <Loaded read={useRead(CHECK, { uid })}>
      {({ check }) => (
        <AgentFrame uid={check.agent.uid} tab="models">
          <Card check={check} />
        </AgentFrame>
      )}
    </Loaded>
  );
}

function Card({ check }: { check: Check }) {
  const state = <RunState run={check} onCancel={() => act(CANCEL, { uid: check.uid })} />;
  return (
    <Page
      title={`${candidateName(check)} in place of ${liveName(check)}`}
      about={<About check={check} />}
      actions={check.verdict && !check.trainingUid && <ApplyAsConfiguration check={check} />}
    >
      <div className="stack">
        {check.verdict ? <Ruling check={check} verdict={check.verdict} /> : state}
        {check.decisive && <Interval decisive={check.decisive} isFinal={!!check.verdict} />}
        <Measures check={check} />
      </div>
      <CheckedTests check={check} />
      {check.verdict && <Coverage uid={check.uid} />}
      {check.verdict && state}
    </Page>
  );
}

function About({ check }: { check: Check }) {
  return (
    <>
      {check.decisive ? "A decisive check" : "A check"} against configuration{" "}
      {check.live.configuration.number}
      {!check.live.configuration.isLive && ", which is no longer live"}.{" "}
      {check.trainingUid && (
        <>
          The candidate is <Link href={paths.training(check.trainingUid)}>a trained model</Link>.{" "}
        </>
      )}
      {check.continuesUid && (
        <>
          It continues <Link href={paths.check(check.continuesUid)}>an inconclusive check</Link>.{" "}
        </>
      )}
      {check.shortlistUid && (
        <>
          It is one of <Link href={paths.shortlist(check.shortlistUid)}>a shortlist</Link>.
        </>
      )}
    </>
  );
}

function Ruling({ check, verdict }: { check: Check; verdict: string }) {
  const { provesNothing } = check;
  const tone = provesNothing ? "warn" : toneOf(verdict);
  return (
    <section className={`check-verdict ${tone}`} aria-label="Verdict">
      <div className="check-ruling">
        <span className="check-seal">
          <Mark tone={tone} />
        </span>
        <div className="stack tight">
          <h2>
            {words(verdict)}
            {check.decisive && <span> at a {check.decisive.marginPoints}-point margin</span>}
            {provesNothing && <span>, which proves nothing</span>}
          </h2>
          {check.reasons
            .filter((reason) => reason !== check.decisive?.summary)
            .map((reason) => (
              <p key={reason}>
                <Prose text={reason} />
              </p>
            ))}
        </div>
      </div>
      <NextSteps check={check} />
    </section>
  );
}
