import { act } from "../../api/client";
import { graphql, type ResultOf } from "../../api/graphql";
import { useRead } from "../../api/reading";
import type { BALANCE } from "../../jobs/Takes";
import { useAgent } from "../../shell/AgentFrame";
import { FormDialog } from "../../ui/actions";
import { useHold } from "../../ui/Form";
import { Loaded } from "../../ui/Loaded";
import { Uses } from "./Uses";

const LACKING = graphql(`
  query TrafficLackingVerdicts($agent: String!) {
    conversations(agent: $agent, where: { noVerdict: true }, first: 1) {
      totalCount
    }
  }
`);
const RETRY = graphql(`
  mutation RetryJudging($agent: String!) {
    retryJudging(agent: $agent) {
      __typename
    }
  }
`);

interface Props {
  allowance: ResultOf<typeof BALANCE>;
}

export function Retry({ allowance }: Props) {
  const agent = useAgent().uid;
  return (
    <FormDialog label="Retry" title="Judge them again?" onSubmit={() => act(RETRY, { agent })}>
      <p>
        Every conversation that lacks a verdict from the judge, a grader or a signal goes back in the queue.
      </p>
      <Cost allowance={allowance} />
    </FormDialog>
  );
}

function Cost({ allowance }: Props) {
  const read = useRead(LACKING, { agent: useAgent().uid });
  useHold(!read.data || !!read.error);
  return (
    <Loaded read={read}>
      {({ conversations }) => <Uses conversations={conversations.totalCount} allowance={allowance} />}
    </Loaded>
  );
}
