import { useState } from "react";
import { act } from "../../api/client";
import { graphql } from "../../api/graphql";
import { usePages, useRead } from "../../api/reading";
import { JobPreview, PREVIEW } from "../../jobs/Takes";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { FormDialog } from "../../ui/actions";
import { Input, Select } from "../../ui/fields";
import { count, plural } from "../../ui/format";
import { Section } from "../../ui/Page";
import { nameOf } from "../configurations/naming";
import { PAST_RUN, PastRuns, POLLED } from "../replays/PastRuns";
import { useOpen, useWholeNumber } from "../replays/starting";

const PAST = graphql(
  `
    query StressTests($agent: String!, $after: String) {
      agent(agent: $agent) {
        stressTests(first: 5, after: $after) {
          nodes {
            ...PastRunParts
            scenarios
            focus
            sides {
              tally {
                reached
              }
            }
            findings {
              uid
            }
          }
          pageInfo {
            hasNextPage
            endCursor
          }
          totalCount
        }
      }
    }
  `,
  [PAST_RUN],
);
const CONFIGURATIONS = graphql(`
  query StressConfigurations($agent: String!) {
    agent(agent: $agent) {
      configurations {
        nodes {
          uid
          number
          model
          isLive
        }
      }
    }
  }
`);
const TAKES = graphql(
  `
    query StressTestPreview($agent: String!, $configuration: ID, $scenarios: Int!, $focus: String) {
      stressTestPreview(agent: $agent, configuration: $configuration, scenarios: $scenarios, focus: $focus) {
        ...PreviewParts
      }
    }
  `,
  [PREVIEW],
);
const START = graphql(`
  mutation StartStressTest($agent: String!, $configuration: ID, $scenarios: Int!, $focus: String) {
    startStressTest(agent: $agent, configuration: $configuration, scenarios: $scenarios, focus: $focus) {
      ... on StressTest {
        uid
      }
    }
  }
`);

export function StressTests() {
  return (
    <Section title="Stress tests">
      <PastRuns
        label="Stress tests"
        pages={usePages(PAST, { agent: useAgent().uid }, (result) => result.agent.stressTests, POLLED)}
        empty="None has been run. One looks for faults before a customer meets them."
        path={paths.stressTest}
        what={{
          head: "Stress test",
          cell: ({ scenarios, focus }) => plural(scenarios, "scenario") + (focus ? `: ${focus}` : ""),
        }}
        result={({ findings, sides }) =>
          `${plural(findings.length, "finding")} in ${count(sides[0]?.tally.reached)} judged`
        }
      />
    </Section>
  );
}

export function StartStressTest() {
  const agent = useAgent().uid;
  const open = useOpen(paths.stressTest);
  return (
    <FormDialog
      label="Run a stress test"
      submit="Start"
      onSubmit={(values) =>
        act(START, {
          agent,
          configuration: values.optional("configuration"),
          scenarios: Number(values.text("scenarios")),
          focus: values.optional("focus"),
        }).then(open)
      }
    >
      <Terms />
    </FormDialog>
  );
}

function Terms() {
  const { uid: agent, name, kind } = useAgent();
  const needsFocus = kind === "ENDPOINT";
  // The words of a focus do not change what it takes, so the preview need not wait for them or follow them.
  const focus = needsFocus ? name : null;
  const [scenarios, input] = useWholeNumber(10);
  const [configuration, setConfiguration] = useState("");
  const variants = useRead(CONFIGURATIONS, { agent }).data?.agent.configurations.nodes.filter(
    ({ isLive }) => !isLive,
  );
  return (
    <>
      <p>The judge writes hard cases, the simulator plays them, and what goes wrong joins the findings.</p>
      <Input label="Scenarios" name="scenarios" {...input} />
      <Input
        label="Focus"
        name="focus"
        required={needsFocus}
        hint={
          needsFocus
            ? "Duet cannot see this agent's prompt, so say what it does."
            : "Optional, such as refunds without a receipt."
        }
      />
      {!!variants?.length && (
        <Select
          label="Configuration"
          name="configuration"
          value={configuration}
          onChange={({ target }) => setConfiguration(target.value)}
          choices={[["", "The live one"], ...variants.map((each) => [each.uid, nameOf(each)] as const)]}
        />
      )}
      <JobPreview
        query={TAKES}
        variables={{ agent, scenarios, focus, configuration: configuration || null }}
      />
    </>
  );
}
