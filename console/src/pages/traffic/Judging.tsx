import { useEffect, useEffectEvent, useRef } from "react";
import { Link } from "wouter";
import { graphql, type ResultOf } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { BALANCE } from "../../jobs/Takes";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { useViewer } from "../../shell/viewer";
import { useAddressState } from "../../ui/address";
import { count, dollars, plural } from "../../ui/format";
import { Loaded } from "../../ui/Loaded";
import { Notice, PlanRequestLink, Prose } from "../../ui/Notice";
import { filteredPath } from "./addresses";
import { JudgeHistory } from "./JudgeHistory";
import { Retry } from "./Retry";
import { leftOf } from "./Uses";

const JUDGING = graphql(
  `
    query TrafficJudging($agent: String!) {
      judging(agent: $agent) {
        judged
        noVerdict
        waiting
        history
        open
        cost
        hold
        explanation
        lastFailure
        judge {
          name
        }
        allowance {
          ...BalanceParts
        }
      }
    }
  `,
  [BALANCE],
);
const REFRESH_MS = 5_000;

interface Props {
  judging: ResultOf<typeof JUDGING>["judging"];
}

/** `onProgress` lets the list keep step with the counts, so that the two do not contradict each other. */
export function Judging({ onProgress }: { onProgress: () => unknown }) {
  const read = useRead(JUDGING, { agent: useAgent().uid }, { every: REFRESH_MS });
  const counted = read.data?.judging;
  const progress = counted && [counted.judged, counted.noVerdict, counted.waiting].join();
  const seen = useRef(progress);
  const tell = useEffectEvent(onProgress);
  useEffect(() => {
    if (seen.current && seen.current !== progress) tell();
    seen.current = progress;
  }, [progress]);

  return (
    <section className="stack" aria-label="Judging">
      <Loaded read={read}>
        {({ judging }) => (
          <>
            <Hold judging={judging} />
            <Failures judging={judging} />
            <Counts judging={judging} />
          </>
        )}
      </Loaded>
    </section>
  );
}

function Hold({ judging }: Props) {
  const { isOperator } = useViewer();
  if (judging.hold === "ALLOWANCE") {
    return (
      <Notice tone="warn">
        <p className="strong">Judging has stopped at this month's allowance</p>
        <p>
          The plan allows {count(judging.allowance.limit)} a month. Conversations that end now are held for
          the 1st (UTC) or a larger plan, and none is skipped. <PlanRequestLink />
        </p>
      </Notice>
    );
  }
  if (judging.hold !== "NO_JUDGE") return null;
  return (
    <Notice tone="warn">
      <p className="strong">There is no judge, so nothing is being judged</p>
      <p>
        Conversations are still stored and priced.{" "}
        {isOperator ? (
          <Link href={paths.catalog}>Choose a judge</Link>
        ) : (
          "Ask whoever hosts this Duet server to choose one."
        )}
      </p>
      {judging.explanation && (
        <details>
          <summary>Why</summary>
          <Prose text={judging.explanation} />
        </details>
      )}
    </Notice>
  );
}

function Failures({ judging }: Props) {
  const { uid } = useAgent();
  const [show] = useAddressState("show");
  const isFailing = judging.hold === "JUDGE_FAILING";
  // A grader or a signal can lack a verdict where the judge gave one, and `noVerdict` does not count those.
  if (!isFailing && !judging.noVerdict)
    return (
      show === "no-verdict" && (
        <div>
          <Retry allowance={judging.allowance} />
        </div>
      )
    );
  return (
    <Notice tone="warn">
      <p className="strong">
        {isFailing
          ? "The judge is not answering"
          : `${plural(judging.noVerdict, "conversation")} got no verdict from the judge`}
      </p>
      <p className="said">{isFailing ? judging.explanation : `The latest cause: ${judging.lastFailure}`}</p>
      <div className="row">
        <Retry allowance={judging.allowance} />
        {judging.noVerdict > 0 && (
          <Link href={filteredPath(uid, { show: "no-verdict" })}>List all that lack a verdict</Link>
        )}
      </div>
    </Notice>
  );
}

function Counts({ judging }: Props) {
  const { judge, allowance } = judging;
  const figures = {
    Judged: judging.judged,
    Waiting: judging.waiting,
    "Still open": judging.open,
    "History, not judged": judging.history,
  };
  return (
    <div className="card stack tight">
      <div className="row spread">
        <dl className="traffic-counts">
          {Object.entries(figures).map(([name, figure]) => (
            <div key={name}>
              <dt className="muted">{name}</dt>
              <dd className="figure">{count(figure)}</dd>
            </div>
          ))}
        </dl>
        {judge && judging.history > 0 && <JudgeHistory />}
      </div>
      {judge && (
        <small>
          The judge is {judge.name}. Cost of these judgments at list price: {dollars(judging.cost)}. Judged
          conversations left this month: {leftOf(allowance).toLowerCase()}.
        </small>
      )}
    </div>
  );
}
