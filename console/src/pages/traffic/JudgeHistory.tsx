import { useState } from "react";
import { act } from "../../api/client";
import { graphql } from "../../api/graphql";
import { usePreview } from "../../api/reading";
import { BALANCE } from "../../jobs/Takes";
import { useAgent } from "../../shell/AgentFrame";
import { FormDialog } from "../../ui/actions";
import { useHold } from "../../ui/Form";
import { dollars } from "../../ui/format";
import { Loaded } from "../../ui/Loaded";
import { Newest } from "../graders/Newest";
import { Uses } from "./Uses";

const PREVIEW = graphql(
  `
    query TrafficHistoryPreview($agent: String!, $most: Int) {
      historyPreview(agent: $agent, most: $most) {
        ... on HistoryPreview {
          conversations
          estimatedCost
          judge {
            name
          }
          allowance {
            ...BalanceParts
          }
        }
      }
    }
  `,
  [BALANCE],
);
const JUDGE = graphql(`
  mutation JudgeHistory($agent: String!, $most: Int!) {
    judgeHistory(agent: $agent, most: $most) {
      __typename
    }
  }
`);

export function JudgeHistory() {
  const { uid } = useAgent();
  return (
    <FormDialog
      label="Judge history"
      submit="Judge them"
      onSubmit={(values) => act(JUDGE, { agent: uid, most: values.number("shown") ?? 0 })}
    >
      <p>History is what was imported, or ended while there was no judge. It is judged only when you ask.</p>
      <Cost />
    </FormDialog>
  );
}

function Cost() {
  const [most, setMost] = useState<number | null>(null);
  const read = usePreview(PREVIEW, { agent: useAgent().uid, most });
  useHold(!read.data?.conversations || !!read.error);
  return (
    <>
      <Newest onChange={setMost} />
      <Loaded read={read}>
        {({ conversations, estimatedCost, judge, allowance }) => (
          <>
            <input type="hidden" name="shown" value={conversations} />
            <Uses
              conversations={conversations}
              allowance={allowance}
              cost={
                estimatedCost === null
                  ? `Unknown: ${judge.name} has no price`
                  : `${dollars(estimatedCost)} at the list price of ${judge.name}`
              }
            />
          </>
        )}
      </Loaded>
    </>
  );
}
