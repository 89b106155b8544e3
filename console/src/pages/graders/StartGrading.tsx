import { useState } from "react";
import { useLocation } from "wouter";
import { act } from "../../api/client";
import { graphql, type VariablesOf } from "../../api/graphql";
import { usePreview } from "../../api/reading";
import { BALANCE, Takes } from "../../jobs/Takes";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { FormDialog } from "../../ui/actions";
import { useHold, type Look } from "../../ui/Form";
import { dollars, plural } from "../../ui/format";
import { Newest } from "./Newest";

const PREVIEW = graphql(
  `
    query GradingPreview($agent: String!, $grading: GradingInput!) {
      gradingPreview(agent: $agent, grading: $grading) {
        ... on GradingPreview {
          conversations
          reserves
          estimatedCost
          allowance {
            ...BalanceParts
          }
          refusal {
            code
            message
            remedy
          }
        }
      }
    }
  `,
  [BALANCE],
);
const START = graphql(`
  mutation StartGrading($agent: String!, $grading: GradingInput!) {
    startGrading(agent: $agent, grading: $grading) {
      ... on Grading {
        uid
      }
    }
  }
`);

type Asked = VariablesOf<typeof START>["grading"];

const WORDS = {
  PREVIEW: {
    label: "Preview",
    about: "Tries the signal on the newest ended conversations, and shows each answer.",
    none: "The agent has no ended conversation to try it on.",
  },
  BACKFILL: {
    label: "Backfill",
    about: "Runs it on the ended conversations that it has no verdict on, imported history included.",
    none: "There is nothing to backfill. Each ended conversation has its verdict, or is waiting for the judge.",
  },
  ALIGNMENT: {
    label: "Align",
    about:
      "Runs the grader on the conversations that have a label, and compares the two. No stored grade changes.",
    none: "No conversation has a label yet.",
  },
};

export function StartGrading({ asked, look }: { asked: Asked; look?: Look }) {
  const agent = useAgent().uid;
  const [, navigate] = useLocation();
  const { label, about } = WORDS[asked.purpose];
  return (
    <FormDialog
      label={label}
      title={`${label} ${asked.category ?? asked.signal}`}
      submit="Start"
      look={look}
      onSubmit={async (values) => {
        // Held to the count that was shown, though more may have ended since.
        const { uid } = await act(START, { agent, grading: { ...asked, most: values.number("shown") } });
        navigate(paths.grading(agent, uid));
      }}
    >
      <p>{about}</p>
      <Cost asked={asked} />
    </FormDialog>
  );
}

function Cost({ asked }: { asked: Asked }) {
  const [most, setMost] = useState<number | null>(null);
  const read = usePreview(PREVIEW, { agent: useAgent().uid, grading: { ...asked, most } });
  useHold(!read.data?.conversations);
  return (
    <>
      {asked.purpose === "BACKFILL" && <Newest onChange={setMost} />}
      <Takes read={read} of="judged">
        {({ conversations, reserves, estimatedCost }) => (
          <p className="strong">
            <input type="hidden" name="shown" value={conversations} />
            {conversations ? `It reads ${plural(conversations, "conversation")}.` : WORDS[asked.purpose].none}
            {reserves > 0 && ` Estimated cost at the judge's list price: ${dollars(estimatedCost)}.`}
          </p>
        )}
      </Takes>
    </>
  );
}
