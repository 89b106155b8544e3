import { useLocation } from "wouter";
import { act } from "../../api/client";
import { graphql } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { JobPreview, PREVIEW } from "../../jobs/Takes";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { FormDialog } from "../../ui/actions";
import { useHold, type Look } from "../../ui/Form";
import { Loaded } from "../../ui/Loaded";
import type { Values } from "../../ui/values";
import { CheckKind, decisiveOf, describePreview } from "./Terms";
import { startWithTests, TestsFirst, type Source } from "./TestsFirst";

const OUTLOOK = graphql(`
  query CheckOutlook($agent: String!) {
    releaseWatch(agent: $agent) {
      outlook {
        refusal {
          code
          message
          remedy
        }
      }
    }
  }
`);
const CHECK_PREVIEW = graphql(
  `
    query CheckPreview($agent: String!, $model: String!, $decisive: DecisiveInput) {
      checkPreview(agent: $agent, model: $model, decisive: $decisive) {
        ...PreviewParts
      }
    }
  `,
  [PREVIEW],
);
const START = graphql(`
  mutation StartCheck($agent: String!, $model: String!, $decisive: DecisiveInput) {
    startCheck(agent: $agent, model: $model, decisive: $decisive) {
      ... on Check {
        uid
      }
    }
  }
`);

/** What would refuse a check of any model today. The watch says so whether or not it is on. */
export function useOutlook() {
  const read = useRead(OUTLOOK, { agent: useAgent().uid });
  return { read, obstacle: read.data?.releaseWatch.outlook.refusal };
}

interface Props {
  model: string;
  label?: string;
  look?: Look;
  /** Where tests come from at first, if the agent has none. */
  source?: Source;
}

export function StartCheck({ model, label = "Check", look, source = "FINDINGS" }: Props) {
  const [, navigate] = useLocation();
  const { uid: agent, kind } = useAgent();
  if (kind === "ENDPOINT") return null;

  async function start(values: Values) {
    if (values.optional("source")) {
      return navigate(paths.candidateCheck(await startWithTests(agent, model, values)));
    }
    navigate(paths.check((await act(START, { agent, model, decisive: decisiveOf(values) })).uid));
  }

  return (
    <FormDialog label={label} title={`Check ${model}`} submit="Start the check" look={look} onSubmit={start}>
      <Confirmation model={model} source={source} />
    </FormDialog>
  );
}

function Confirmation({ model, source }: { model: string; source: Source }) {
  const agent = useAgent().uid;
  const { read, obstacle } = useOutlook();
  useHold(!read.data);
  if (obstacle?.code === "NO_TESTS") return <TestsFirst model={model} chosen={source} />;
  return (
    <Loaded read={read}>
      {() => (
        <>
          <p>Duet replays the agent's tests on live and on {model}. No customer sees it.</p>
          <CheckKind>
            {(decisive) => (
              <JobPreview query={CHECK_PREVIEW} variables={{ agent, model, decisive }}>
                {describePreview}
              </JobPreview>
            )}
          </CheckKind>
        </>
      )}
    </Loaded>
  );
}
