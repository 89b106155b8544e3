import { Link, useLocation } from "wouter";
import { act } from "../../api/client";
import { graphql } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { FormDialog } from "../../ui/actions";
import { useAddressState } from "../../ui/address";
import { Stat, Stats } from "../../ui/Figures";
import { count } from "../../ui/format";
import { Empty, Loaded } from "../../ui/Loaded";
import { Page, Section } from "../../ui/Page";
import { Badge } from "../../ui/Status";
import { Time } from "../../ui/Time";
import { reviewPath } from "../review/labels";
import { filteredPath } from "../traffic/addresses";
import { CATEGORY, CRITICAL_MEANS, SET_CATEGORY, type Category, type Grader } from "./category";
import { Discard, Publish, WriteDraft } from "./DraftActions";
import { Gradings, LatestAlignment } from "./Gradings";
import { GraderRule } from "./Rule";
import { StartGrading } from "./StartGrading";
import { Versions } from "./Versions";

const READ = graphql(
  `
    query Category($agent: String!, $name: String!) {
      category(agent: $agent, name: $name) {
        ...CategoryParts
        labels {
          passed
          failed
        }
      }
    }
  `,
  [CATEGORY],
);
const COUNTS = graphql(`
  query CategoryCounts($agent: String!, $name: String!) {
    category(agent: $agent, name: $name) {
      published {
        counts {
          holds
          doesNotHold
          noVerdict
        }
      }
    }
  }
`);
const REMOVE = graphql(`
  mutation RemoveCategory($agent: String!, $name: String!) {
    removeCategory(agent: $agent, name: $name) {
      __typename
    }
  }
`);
const REFRESH_MS = 10_000;

export function CategoryPage() {
  const agent = useAgent().uid;
  const [name] = useAddressState("name");
  return (
    <Loaded read={useRead(READ, { agent, name })}>
      {({ category }) => {
        const { published, draft, labels } = category;
        return (
          <Page
            title={category.name}
            about={
              category.critical ? (
                <>
                  <Badge tone="warn">Critical</Badge> {CRITICAL_MEANS}
                </>
              ) : (
                "A category that is not critical."
              )
            }
            actions={<Manage category={category} />}
          >
            {!published && !draft && (
              <Empty title="It has no grader yet">
                <p>
                  Say what a conversation must do to pass, in a sentence for the judge or as checks in code.
                </p>
                <WriteDraft category={category} from={null} label="Write a grader" look="primary" />
              </Empty>
            )}
            {draft && <Draft category={category} draft={draft} />}
            {published && <Published category={category} published={published} />}
            <Section
              title="Labels"
              about={`${count(labels.passed)} passed and ${count(labels.failed)} failed in Review. In an alignment, a pass as a whole stands in for a missing label.`}
              actions={
                <Link className="button" href={reviewPath(agent, category.name)}>
                  Label conversations
                </Link>
              }
            />
            <Gradings
              title="Alignments and backfills"
              keep={(each) => !each.isSignal && each.name === category.name}
            />
            <Versions category={category} />
          </Page>
        );
      }}
    </Loaded>
  );
}

function Draft({ category, draft }: { category: Category; draft: Grader }) {
  return (
    <Section
      title="Draft"
      about="Align it to see how far it agrees with your labels, then publish it."
      actions={
        <>
          <Discard category={category} />
          <WriteDraft category={category} from={draft} label="Edit" />
          <StartGrading asked={{ purpose: "ALIGNMENT", category: category.name }} />
          <Publish category={category} draft={draft} />
        </>
      }
    >
      <div className="card stack tight">
        <GraderRule {...draft} />
        <LatestAlignment category={category} grader={draft} />
      </div>
    </Section>
  );
}

function Published({ category, published }: { category: Category; published: Grader }) {
  const agent = useAgent().uid;
  const { name } = category;
  const read = useRead(COUNTS, { agent, name }, { every: REFRESH_MS });
  return (
    <Section
      title="Published"
      about={
        <>
          Version {published.version}, {published.isJudged ? "judged" : "in code"}, since{" "}
          <Time at={published.publishedAt} />.
        </>
      }
      actions={
        <>
          {!category.draft && <WriteDraft category={category} from={published} label="Draft a new version" />}
          {!category.draft && <StartGrading asked={{ purpose: "ALIGNMENT", category: name }} />}
          <StartGrading asked={{ purpose: "BACKFILL", category: name }} />
        </>
      }
    >
      <div className="card stack tight">
        <GraderRule {...published} />
        <LatestAlignment category={category} grader={published} />
      </div>
      <Loaded read={read}>
        {({ category: { published: counted } }) =>
          counted && (
            <Stats>
              <Stat label="Passed" value={count(counted.counts.holds)} />
              <Stat
                label="Failed"
                value={count(counted.counts.doesNotHold)}
                note={
                  counted.counts.doesNotHold > 0 && (
                    <Link href={filteredPath(agent, { failed: name })}>List them</Link>
                  )
                }
              />
              <Stat
                label="No verdict"
                value={count(counted.counts.noVerdict)}
                note={counted.counts.noVerdict > 0 && "A backfill tries them again."}
              />
            </Stats>
          )
        }
      </Loaded>
    </Section>
  );
}

function Manage({ category: { name, critical } }: { category: Category }) {
  const agent = useAgent().uid;
  const [, navigate] = useLocation();
  return (
    <>
      <FormDialog
        label={critical ? "Make it not critical" : "Make it critical"}
        onSubmit={() => act(SET_CATEGORY, { agent, name, critical: !critical })}
      >
        <p>{CRITICAL_MEANS} The change applies at once, to a rollout under way too.</p>
      </FormDialog>
      <FormDialog
        label="Remove"
        title={`Remove ${name}?`}
        isDangerous
        onSubmit={async () => {
          await act(REMOVE, { agent, name });
          navigate(paths.graders(agent), { replace: true });
        }}
      >
        <p>
          Its grader and its draft go with it. Its labels are kept, and count again if you add a category of
          this name.
        </p>
      </FormDialog>
    </>
  );
}
