import { act } from "../../api/client";
import { graphql } from "../../api/graphql";
import { useAgent } from "../../shell/AgentFrame";
import { FormDialog } from "../../ui/actions";
import type { Look } from "../../ui/Form";
import type { Category, Grader } from "./category";
import { ClauseFields } from "./ClauseFields";
import { EXPECTATIONS, POINTS, written } from "./clauses";
import { GraderRule } from "./Rule";

const SAVE = graphql(`
  mutation SaveGraderDraft($agent: String!, $grader: JSON!) {
    saveGraderDraft(agent: $agent, grader: $grader) {
      __typename
    }
  }
`);
const PUBLISH = graphql(`
  mutation PublishGrader($agent: String!, $category: String!) {
    publishGrader(agent: $agent, category: $category) {
      __typename
    }
  }
`);
const DISCARD = graphql(`
  mutation DiscardGraderDraft($agent: String!, $category: String!) {
    discardGraderDraft(agent: $agent, category: $category) {
      __typename
    }
  }
`);

export function WriteDraft({
  category,
  from,
  label,
  look,
}: {
  category: Category;
  from: Grader | null;
  label: string;
  look?: Look;
}) {
  const agent = useAgent().uid;
  return (
    <FormDialog
      label={label}
      title={`Draft of ${category.name}`}
      submit="Save the draft"
      look={look}
      wide
      onSubmit={(values) =>
        act(SAVE, {
          agent,
          grader: {
            category: category.name,
            expect: written(values, "expect"),
            when: written(values, "when")[0],
          },
        })
      }
    >
      <p className="muted">
        A draft grades nothing until it is published.{" "}
        {category.draft && from !== category.draft && "This one replaces the present draft."}
      </p>
      <ClauseFields
        name="expect"
        legend="A conversation passes when all of these hold"
        noun="expectation"
        hint="Checks in code are free, and run before the judge is asked."
        kinds={EXPECTATIONS}
        stored={from?.expectations}
        fewest={1}
      />
      <ClauseFields
        name="when"
        legend="Where it starts to apply (optional)"
        noun="starting point"
        hint="A conversation that never gets there passes."
        kinds={POINTS}
        stored={from?.when}
        most={1}
      />
    </FormDialog>
  );
}

export function Publish({ category, draft }: { category: Category; draft: Grader }) {
  const agent = useAgent().uid;
  return (
    <FormDialog
      label="Publish"
      title={`Publish version ${draft.version} of ${category.name}?`}
      look="primary"
      onSubmit={() => act(PUBLISH, { agent, category: category.name })}
    >
      <div className="card">
        <GraderRule {...draft} />
      </div>
      <p>
        It will grade each conversation that ends, and a rollout's gates will go by it.{" "}
        {category.published && `The grades of version ${category.published.version} stop counting. `}
        {draft.isJudged
          ? "Past conversations are graded only by a backfill."
          : "It also runs on past conversations, which is free."}
      </p>
    </FormDialog>
  );
}

export function Discard({ category }: { category: Category }) {
  const agent = useAgent().uid;
  return (
    <FormDialog
      label="Discard"
      title="Discard the draft?"
      isDangerous
      onSubmit={() => act(DISCARD, { agent, category: category.name })}
    >
      <p>It cannot be brought back. Nothing that is published changes.</p>
    </FormDialog>
  );
}
