import { useState, type ReactNode } from "react";
import { act } from "../../api/client";
import { graphql } from "../../api/graphql";
import { useAgent } from "../../shell/AgentFrame";
import { useMay } from "../../shell/viewer";
import { FormDialog } from "../../ui/actions";
import { Checkbox, Input, Select, TextArea } from "../../ui/fields";
import { useHold } from "../../ui/Form";
import { words } from "../../ui/format";
import { Notice, Prose } from "../../ui/Notice";
import type { Values } from "../../ui/values";
import { MEANINGS, place, STAGES, type Stage } from "./places";
import type { RolloutStatus } from "./status";

const MOVE = graphql(`
  mutation MoveRollout(
    $agent: String!
    $stage: Stage!
    $share: Decimal
    $reason: String!
    $override: Boolean!
    $fromWindow: Int
  ) {
    moveRollout(
      agent: $agent
      stage: $stage
      share: $share
      reason: $reason
      override: $override
      fromWindow: $fromWindow
    ) {
      __typename
    }
  }
`);
const PROMOTE = graphql(`
  mutation PromoteCandidate($agent: String!, $reason: String!) {
    promoteCandidate(agent: $agent, reason: $reason) {
      __typename
    }
  }
`);

const FIRST_SHARE = 10;
const [LEAST_SHARE, MOST_SHARE] = [0.01, 99.99];
const beside = (share: string, steps: number) => Number((Number(share) + steps * LEAST_SHARE).toFixed(2));

export function Moves({ status, isServed }: { status: RolloutStatus; isServed: boolean }) {
  const agent = useAgent().uid;
  const isOwner = useMay("OWNER");
  const next = STAGES[STAGES.indexOf(status.stage) + 1];
  const isHeld = status.obstacles.some(({ code }) => !(isOwner && code === "NOT_QUALIFIED"));

  const move = (values: Values) =>
    act(MOVE, {
      agent,
      stage: values.text("stage") as Stage,
      share: values.optional("share"),
      reason: values.text("reason"),
      override: values.checked("override"),
      // Passthrough is safe from wherever the rollout has got to, so a stale page must not stand in its way.
      fromWindow: values.text("stage") === "PASSTHROUGH" ? null : values.number("window"),
    });

  return (
    <>
      {status.stage !== "PASSTHROUGH" && (
        <FormDialog label="Roll back" needs="ADMIN" isDangerous onSubmit={move}>
          <Change status={status}>{(seen) => <Back seen={seen} />}</Change>
        </FormDialog>
      )}
      {status.stage === "SPLIT" && Number(status.share) < MOST_SHARE && (
        <FormDialog label="Raise the share" needs="ADMIN" disabled={isHeld} onSubmit={move}>
          <Change status={status}>{(seen) => <Forward seen={seen} to="SPLIT" now={status} />}</Change>
        </FormDialog>
      )}
      {next && status.candidateModel && (
        <FormDialog
          label={`Advance to ${next.toLowerCase()}`}
          title="Advance the rollout"
          submit="Advance"
          look={status.obstacles.length ? undefined : "primary"}
          needs="ADMIN"
          disabled={isHeld}
          onSubmit={move}
        >
          <Change status={status}>
            {(seen) => (
              <Forward seen={seen} to={STAGES[STAGES.indexOf(seen.stage) + 1] ?? next} now={status} />
            )}
          </Change>
        </FormDialog>
      )}
      {status.stage === "FULL" && !isServed && (
        <FormDialog
          label="Promote the candidate"
          submit="Promote"
          look="primary"
          needs="ADMIN"
          isDangerous
          onSubmit={(values) => act(PROMOTE, { agent, reason: values.text("reason") })}
        >
          <Change status={status}>
            {(seen) => (
              <p>
                {seen.candidateModel} becomes the current model. {seen.currentModel} and its key are removed,
                so nothing is left to fail over or roll back to.
              </p>
            )}
          </Change>
        </FormDialog>
      )}
    </>
  );
}

/** A change is decided on the window that was showing when its form opened, whatever has come in since. */
function Change({
  status,
  children,
}: {
  status: RolloutStatus;
  children: (seen: RolloutStatus) => ReactNode;
}) {
  const [seen] = useState(status);
  const hasMoved = seen.window !== status.window;
  useHold(hasMoved);
  return (
    <>
      <input type="hidden" name="window" value={seen.window} />
      {children(seen)}
      <TextArea label="Reason" name="reason" required hint="Kept in the history and the audit log." />
      {hasMoved && (
        <Notice tone="warn">
          The rollout has changed since you opened this, and is now in {place(status).toLowerCase()}. Cancel,
          and look again.
        </Notice>
      )}
    </>
  );
}

function Share(props: { min: number; max: number; defaultValue?: number; hint: string }) {
  return <Input label="Share (%)" name="share" type="number" step={LEAST_SHARE} required {...props} />;
}

function Forward({ seen, to, now }: { seen: RolloutStatus; to: Stage; now: RolloutStatus }) {
  const isRaise = seen.stage === to;
  const unproven = now.obstacles.find(({ code }) => code === "NOT_QUALIFIED");
  const isOwner = useMay("OWNER");
  return (
    <>
      <input type="hidden" name="stage" value={to} />
      <p>
        {isRaise
          ? `${seen.candidateModel} keeps the conversations that it has, and gets more of the new ones.`
          : `From ${place(seen).toLowerCase()} to ${to.toLowerCase()}. ${MEANINGS[to]}`}{" "}
        {to === "SHADOW" && "Your own candidate's provider bills those calls."}
        {to === "SPLIT" && "The gates start counting afresh."}
      </p>
      {to === "SPLIT" && (
        <Share
          min={beside(seen.share, 1)}
          max={MOST_SHARE}
          defaultValue={isRaise ? undefined : FIRST_SHARE}
          hint={isRaise ? `It is ${Number(seen.share)}% now.` : "Of conversations."}
        />
      )}
      {unproven && isOwner && (
        <Notice tone="warn">
          <p>
            <Prose text={unproven.message} />
          </p>
          <Checkbox
            label="Advance without proof"
            name="override"
            required
            hint="The history will say so. No gate is waived."
          />
        </Notice>
      )}
    </>
  );
}

function Back({ seen }: { seen: RolloutStatus }) {
  const [stage, setStage] = useState<Stage>("PASSTHROUGH");
  const canLower = seen.stage === "SPLIT" && Number(seen.share) > LEAST_SHARE;
  const earlier = STAGES.slice(0, STAGES.indexOf(seen.stage) + (canLower ? 1 : 0));
  return (
    <>
      <Select
        label="Back to"
        name="stage"
        value={stage}
        onChange={(event) => setStage(event.target.value as Stage)}
        choices={earlier.map((each) => [each, each === seen.stage ? "A lower share" : words(each)])}
        hint={`${MEANINGS[stage]} It takes effect within a second.`}
      />
      {stage === "SPLIT" && (
        <Share min={LEAST_SHARE} max={beside(seen.share, -1)} hint={`It is ${Number(seen.share)}% now.`} />
      )}
    </>
  );
}
