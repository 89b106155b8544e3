import { useState } from "react";
import { act } from "../../api/client";
import { graphql } from "../../api/graphql";
import { usePages } from "../../api/reading";
import { JobPreview, PREVIEW } from "../../jobs/Takes";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { FormDialog } from "../../ui/actions";
import { Checkbox, Select } from "../../ui/fields";
import { Section } from "../../ui/Page";
import { shellQuoted, Snippet } from "../../ui/Snippet";
import { nameOf, type Listed } from "../configurations/naming";
import { Folded } from "../replays/Folded";
import { PAST_RUN, PastRuns, POLLED } from "../replays/PastRuns";
import { Score, TALLY } from "../replays/Score";
import { useOpen } from "../replays/starting";

const PAST = graphql(
  `
    query Comparisons($agent: String!, $after: String) {
      agent(agent: $agent) {
        comparisons(first: 5, after: $after) {
          nodes {
            ...PastRunParts
            sides {
              uid
              configuration {
                number
              }
              tally {
                ...ScoreParts
              }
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
  [PAST_RUN, TALLY],
);
const TAKES = graphql(
  `
    query ComparisonPreview($agent: String!, $configurations: [ID!], $repeats: Int!) {
      comparisonPreview(agent: $agent, configurations: $configurations, repeats: $repeats) {
        ...PreviewParts
      }
    }
  `,
  [PREVIEW],
);
const START = graphql(`
  mutation StartComparison($agent: String!, $configurations: [ID!], $repeats: Int!) {
    startComparison(agent: $agent, configurations: $configurations, repeats: $repeats) {
      ... on Comparison {
        uid
      }
    }
  }
`);

export function Comparisons() {
  const agent = useAgent();
  return (
    <Section
      title="Comparisons"
      about="The tests replayed on one or more configurations. Runs of the deploy gate are here too."
    >
      <PastRuns
        label="Comparisons"
        pages={usePages(PAST, { agent: agent.uid }, (result) => result.agent.comparisons, POLLED)}
        empty="None has been run."
        path={paths.comparison}
        what={{
          head: "Of",
          cell: ({ sides }) =>
            `Configuration${sides.length > 1 ? "s" : ""} ${sides.map((side) => side.configuration.number).join(", ")}`,
        }}
        result={({ sides }) => (
          <div className="row">
            {sides.map((side) => (
              <Score key={side.uid} tally={side.tally} />
            ))}
          </div>
        )}
      />
      <Folded summary="Gate a deploy on these tests">
        <Snippet
          label="In your pipeline, with DUET_API_KEY set"
          text={`DUET_URL=${shellQuoted(location.origin)} duetmachines run --agent ${agent.uid}`}
        />
      </Folded>
    </Section>
  );
}

interface Choice {
  configurations: Listed[];
  /** The uids that are ticked at first. */
  chosen: string[];
}

export function StartComparison(choice: Choice) {
  const agent = useAgent();
  const open = useOpen(paths.comparison);
  return (
    <FormDialog
      label="Run a comparison"
      submit="Start"
      look="primary"
      onSubmit={(values) =>
        act(START, {
          agent: agent.uid,
          configurations: values.all("configuration"),
          repeats: Number(values.text("repeats")),
        }).then(open)
      }
    >
      <Terms {...choice} />
    </FormDialog>
  );
}

function Terms({ configurations, chosen }: Choice) {
  const [ticked, setTicked] = useState(chosen);
  const [repeats, setRepeats] = useState(3);
  return (
    <>
      <fieldset className="stack tight">
        <legend>Replay every test on</legend>
        {configurations.toReversed().map(({ uid, ...configuration }) => (
          <Checkbox
            key={uid}
            label={nameOf(configuration)}
            name="configuration"
            value={uid}
            checked={ticked.includes(uid)}
            onChange={({ target }) =>
              setTicked(target.checked ? [...ticked, uid] : ticked.filter((each) => each !== uid))
            }
          />
        ))}
      </fieldset>
      <Select
        label="Repeats"
        name="repeats"
        choices={["1", "2", "3", "4", "5"]}
        value={repeats}
        onChange={({ target }) => setRepeats(Number(target.value))}
      />
      <JobPreview query={TAKES} variables={{ agent: useAgent().uid, configurations: ticked, repeats }} />
    </>
  );
}
