import type { ReactNode } from "react";
import { Link } from "wouter";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { Facts } from "../../ui/Figures";
import { dollars, exactDollars } from "../../ui/format";
import { Prose } from "../../ui/Notice";
import { Badge } from "../../ui/Status";
import { Time } from "../../ui/Time";
import { Answer } from "../graders/Answer";
import { filteredPath } from "./addresses";
import { JudgmentBadge } from "./JudgmentBadge";
import type { Whole } from "./whole";

export function Panel({
  title,
  beside,
  children,
}: {
  title: string;
  beside?: ReactNode;
  children: ReactNode;
}) {
  return (
    <section className="stack tight" aria-label={title}>
      <div className="row spread">
        <h2 className="traffic-panel-title">{title}</h2>
        {beside}
      </div>
      {children}
    </section>
  );
}

const UNJUDGED: Partial<Record<Whole["judging"], string>> = {
  OPEN: "It is judged once it ends.",
  WAITING: "It is in the judge's queue.",
  HISTORY: "It is history, which is judged only when you ask.",
  NOTHING_TO_JUDGE: "It holds no answer of the agent's to read.",
};

export function Judgment({ conversation }: { conversation: Whole }) {
  const { uid } = useAgent();
  const { judging, judgment, issues } = conversation;
  const unjudged = UNJUDGED[judging];
  return (
    <Panel title="Judgment" beside={<JudgmentBadge conversation={conversation} />}>
      {unjudged ? (
        <p className="muted">
          {unjudged} {judgment && "Its turns have changed since it was last judged. "}
          {(judging === "WAITING" || judging === "HISTORY") && (
            <Link href={paths.traffic(uid)}>See where judging stands</Link>
          )}
        </p>
      ) : (
        judgment && (
          <>
            {judgment.noVerdict && (
              <p>
                {judgment.noVerdict}{" "}
                <Link href={filteredPath(uid, { show: "no-verdict" })}>Retry from Traffic</Link>
              </p>
            )}
            {!judgment.noVerdict && issues.length > 0 && (
              <ul>
                {issues.map((issue) => (
                  <li key={issue.uid}>
                    <a
                      href={
                        conversation.textDropped ? paths.finding(uid, issue.finding.uid) : `#${issue.uid}`
                      }
                    >
                      {issue.finding.title}
                    </a>
                  </li>
                ))}
              </ul>
            )}
            <Facts
              of={{
                Intent: judgment.intent && (
                  <Link href={filteredPath(uid, { intent: judgment.intent })}>{judgment.intent}</Link>
                ),
                Judge: judgment.model?.name,
                Judged: <Time at={judgment.judgedAt} />,
                "Read in": judgment.parts > 1 && `${judgment.parts} parts`,
                "Judging cost": dollars(judgment.cost),
              }}
            />
          </>
        )
      )}
    </Panel>
  );
}

export function Rulings({
  title,
  rulings,
  isSignal,
}: {
  title: string;
  rulings: Whole["grades"];
  isSignal?: boolean;
}) {
  if (!rulings.length) return null;
  return (
    <Panel title={title}>
      {rulings.map(({ name, isRuled, holds, reason }) => (
        <div key={name}>
          <div className="row spread">
            <span>{name}</span>
            {isRuled ? <Answer holds={holds} isSignal={isSignal} /> : <Badge>Not run yet</Badge>}
          </div>
          {reason && (
            <small>
              <Prose text={reason} />
            </small>
          )}
        </div>
      ))}
    </Panel>
  );
}

export function Outcomes({ conversation: { outcomes } }: { conversation: Whole }) {
  if (!outcomes.length) return null;
  return (
    <Panel title="Outcomes">
      {outcomes.map(({ name, happened, amount }) => (
        <div key={name} className="row spread">
          <span>{name}</span>
          <Badge>{amount === null ? (happened ? "Yes" : "No") : `Yes, ${exactDollars(amount)}`}</Badge>
        </div>
      ))}
    </Panel>
  );
}

export function Details({ conversation }: { conversation: Whole }) {
  const { ended, ending, models, sources, reportedCost } = conversation;
  const metadata = Object.entries(conversation.metadata as Record<string, unknown>);
  return (
    <>
      <Panel title="Details">
        <Facts
          of={{
            Cost: dollars(conversation.cost),
            "Reported cost": reportedCost !== null && dollars(reportedCost),
            Model: models.join(", ") || "Not logged",
            Source: sources.join(", "),
            [ended ? "Ended" : "Last turn"]: <Time at={conversation.lastAt} />,
            Ending: ending,
          }}
        />
      </Panel>
      {metadata.length > 0 && (
        <Panel title="Metadata">
          <Facts of={Object.fromEntries(metadata.map(([name, value]) => [name, String(value)]))} />
        </Panel>
      )}
    </>
  );
}
