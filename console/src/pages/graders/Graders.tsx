import { Link, useLocation } from "wouter";
import { act } from "../../api/client";
import { graphql } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { useAgent } from "../../shell/AgentFrame";
import { FormDialog } from "../../ui/actions";
import { Checkbox, Input } from "../../ui/fields";
import { count } from "../../ui/format";
import { Empty, Loaded } from "../../ui/Loaded";
import { Notice } from "../../ui/Notice";
import { Page } from "../../ui/Page";
import { Badge } from "../../ui/Status";
import { Table } from "../../ui/Table";
import { filteredPath } from "../traffic/addresses";
import { CATEGORY, categoryPath, CRITICAL_MEANS, SET_CATEGORY, type Category } from "./category";
import { requireNew } from "./clauses";
import { Gradings } from "./Gradings";

const CATEGORIES = graphql(
  `
    query GraderCategories($agent: String!) {
      agent(agent: $agent) {
        categories {
          ...CategoryParts
        }
      }
    }
  `,
  [CATEGORY],
);
const COUNTS = graphql(`
  query GraderCounts($agent: String!) {
    agent(agent: $agent) {
      categories {
        name
        labels {
          passed
          failed
        }
        published {
          counts {
            holds
            doesNotHold
            noVerdict
          }
        }
      }
    }
  }
`);
const REFRESH_MS = 10_000;

export function Graders() {
  const read = useRead(CATEGORIES, { agent: useAgent().uid });
  return (
    <Page
      title="Graders"
      about="Your own standard for the agent. Each category's grader passes or fails every conversation that ends."
      actions={read.data && <AddCategory taken={read.data.agent.categories.map((each) => each.name)} />}
    >
      <Loaded read={read}>
        {({ agent: { categories } }) =>
          categories.length ? (
            <div className="stack">
              <Gaps categories={categories} />
              <List categories={categories} />
            </div>
          ) : (
            <Empty title="No categories yet">
              <p>
                Add one for each thing that the agent must get right, such as tone or refund policy. A rollout
                needs a published grader before its candidate can serve customers.
              </p>
            </Empty>
          )
        }
      </Loaded>
      <Gradings title="Alignments and backfills" keep={(grading) => !grading.isSignal} />
    </Page>
  );
}

function Gaps({ categories }: { categories: Category[] }) {
  const bare = categories.filter((each) => each.critical && !each.published).map((each) => each.name);
  if (!bare.length && categories.some((each) => each.published)) return null;
  return (
    <Notice tone="warn">
      A rollout cannot go past shadow until a grader is published
      {bare.length > 0 && ` in every critical category. Still without one: ${bare.join(", ")}`}.
    </Notice>
  );
}

function List({ categories }: { categories: Category[] }) {
  const agent = useAgent().uid;
  const read = useRead(COUNTS, { agent }, { every: REFRESH_MS });
  const counted = ({ name }: Category) => read.data?.agent.categories.find((each) => each.name === name);
  const lacking = read.error ? "unknown" : "…";
  const figure = (row: Category, of: "holds" | "doesNotHold" | "noVerdict") => {
    const counts = counted(row)?.published?.counts;
    if (!row.published) return "–";
    if (!counts) return lacking;
    const shown = count(counts[of]);
    return of === "doesNotHold" && counts[of] ? (
      <Link href={filteredPath(agent, { failed: row.name })}>{shown}</Link>
    ) : (
      shown
    );
  };
  return (
    <Table
      label="Categories"
      rows={categories}
      rowKey={(row) => row.name}
      columns={[
        {
          head: "Category",
          cell: (row) => (
            <>
              <Link href={categoryPath(agent, row.name)}>{row.name}</Link>{" "}
              {row.critical && <Badge tone="warn">Critical</Badge>}
            </>
          ),
        },
        {
          head: "Grader",
          cell: ({ published, draft }) => (
            <>
              {published ? (
                `Version ${published.version}, ${published.isJudged ? "judged" : "in code"}`
              ) : (
                <span className="muted">None published</span>
              )}{" "}
              {draft && <Badge>Has a draft</Badge>}
            </>
          ),
        },
        { head: "Passed", kind: "number", cell: (row) => figure(row, "holds") },
        { head: "Failed", kind: "number", cell: (row) => figure(row, "doesNotHold") },
        { head: "No verdict", kind: "number", cell: (row) => figure(row, "noVerdict") },
        {
          head: "Labels",
          kind: "number",
          cell: (row) => {
            const labels = counted(row)?.labels;
            return labels ? count(labels.passed + labels.failed) : lacking;
          },
        },
      ]}
    />
  );
}

function AddCategory({ taken }: { taken: string[] }) {
  const agent = useAgent().uid;
  const [, navigate] = useLocation();
  return (
    <FormDialog
      label="Add a category"
      submit="Add"
      look="primary"
      onSubmit={async (values) => {
        requireNew(values.text("name"), taken, "category");
        const { name } = await act(SET_CATEGORY, {
          agent,
          name: values.text("name"),
          critical: values.checked("critical"),
        });
        navigate(categoryPath(agent, name));
      }}
    >
      <Input
        label="Name"
        name="name"
        placeholder="Tone"
        maxLength={200}
        required
        hint="You write its grader next."
      />
      <Checkbox label="Critical" name="critical" hint={CRITICAL_MEANS} />
    </FormDialog>
  );
}
