import { useState } from "react";
import { act } from "../../api/client";
import { graphql, type ResultOf } from "../../api/graphql";
import { usePreview } from "../../api/reading";
import { BALANCE, Takes } from "../../jobs/Takes";
import { useAgent } from "../../shell/AgentFrame";
import { Input, Select } from "../../ui/fields";
import { count, dollars, plural } from "../../ui/format";
import { PlanRequestLink } from "../../ui/Notice";
import type { Values } from "../../ui/values";

const PLAN = graphql(
  `
    fragment TestsFirstPlan on CandidateCheckPreview {
      source
      mostTests
      reserves
      waiting
      notes
      allowance {
        ...BalanceParts
      }
      history {
        conversations
        estimatedCost
        judge {
          name
        }
        allowance {
          left
        }
      }
      refusal {
        code
        message
        remedy
      }
    }
  `,
  [BALANCE],
);
const PREVIEW = graphql(
  `
    query CandidateCheckPreview($agent: String!, $model: String!, $choices: CandidateCheckInput) {
      candidateCheckPreview(agent: $agent, model: $model, choices: $choices) {
        ...TestsFirstPlan
      }
    }
  `,
  [PLAN],
);
const START = graphql(`
  mutation StartCandidateCheck($agent: String!, $model: String!, $choices: CandidateCheckInput) {
    startCandidateCheck(agent: $agent, model: $model, choices: $choices) {
      ... on CandidateCheck {
        uid
      }
    }
  }
`);

export type Source = ReturnType<typeof graphql.scalar<"TestSource">>;
type Plan = ResultOf<typeof PLAN>;

/** It uses no more than the form showed, whatever has arrived since. */
export async function startWithTests(agent: string, model: string, values: Values): Promise<string> {
  const choices = {
    source: values.text("source") as Source,
    tests: Number(values.text("tests")),
    history: values.number("history"),
  };
  return (await act(START, { agent, model, choices })).uid;
}

export function TestsFirst({ model, chosen }: { model: string; chosen: Source }) {
  const agent = useAgent();
  const [source, setSource] = useState(chosen);
  const [most, setMost] = useState<string | null>(null);
  const choices = { source, history: most ? Number(most) : null };
  const plan = usePreview(PREVIEW, { agent: agent.uid, model, choices });
  const hasHistory = most !== null || !!plan.data?.history?.conversations;
  return (
    <>
      <p>{agent.name} has no tests yet, so Duet first makes some from its traffic.</p>
      <Select
        label="Make tests from"
        name="source"
        value={source}
        onChange={(event) => setSource(event.target.value as Source)}
        choices={[
          ["FINDINGS", "Its most frequent issues"],
          ["COVERAGE", "Conversations that went well"],
        ]}
      />
      {source === "FINDINGS" && hasHistory && (
        <Input
          label="Most imported conversations to judge"
          hint="The newest come first. Leave it empty for all of them."
          type="number"
          min={0}
          value={most ?? ""}
          onChange={(event) => setMost(event.target.value)}
        />
      )}
      <Takes read={plan} of="simulated">
        {(shown) => <Steps plan={shown} model={model} />}
      </Takes>
    </>
  );
}

function Steps({ plan, model }: { plan: Plan; model: string }) {
  const { source, mostTests, waiting, history } = plan;
  return (
    <>
      <input type="hidden" name="tests" value={mostTests} />
      {source === "FINDINGS" && (
        <p>
          It waits for the judge{waiting > 0 && `, which has ${plural(waiting, "conversation")} to go`},
          reproduces up to {plural(mostTests, "issue")}, and checks {model} as soon as one becomes a test. The
          figure above is the most that all this reserves.
        </p>
      )}
      {source === "COVERAGE" && (
        <p>
          It tries {plural(mostTests, "coverage test")} on live, and checks {model} on those that live passes.
          The figure above is the most that all this reserves.
        </p>
      )}
      {!!history?.conversations && <History history={history} />}
    </>
  );
}

function History({ history }: { history: NonNullable<Plan["history"]> }) {
  const { conversations, estimatedCost, judge } = history;
  const { left } = history.allowance;
  return (
    <p>
      <input type="hidden" name="history" value={conversations} />
      Judging its imported history uses {plural(conversations, "judged conversation")}
      {left !== null && `, and the plan has ${count(left)} left`}.{" "}
      {estimatedCost === null
        ? `${judge.name} has no list price, so the cost is unknown.`
        : `On ${judge.name} that is about ${dollars(estimatedCost)} at list price.`}{" "}
      {left !== null && left < conversations && (
        <>
          The rest wait for the 1st. <PlanRequestLink />
        </>
      )}
    </p>
  );
}
