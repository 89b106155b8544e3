import { Link } from "wouter";
import { useFollow } from "../../api/following";
import { graphql, type ResultOf } from "../../api/graphql";
import { usePages } from "../../api/reading";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { count, percent, plural, words } from "../../ui/format";
import { Paged } from "../../ui/Loaded";
import { Section } from "../../ui/Page";
import { Status } from "../../ui/Status";
import { Table } from "../../ui/Table";
import { Time } from "../../ui/Time";
import { ALIGNMENT, kappaOf } from "./Alignment";
import { isRuleOf, type Category, type Grader } from "./category";

const GRADINGS = graphql(
  `
    query Gradings($agent: String!, $after: String) {
      agent(agent: $agent) {
        gradings(after: $after) {
          nodes {
            uid
            purpose
            name
            isSignal
            rule
            status
            createdAt
            endedAt
            progress {
              done
              planned
            }
            alignment {
              ...AlignmentParts
            }
          }
          pageInfo {
            hasNextPage
            endCursor
          }
        }
      }
    }
  `,
  [ALIGNMENT],
);
const PROGRESS = graphql(`
  subscription GradingProgress($uid: ID!) {
    gradingProgress(uid: $uid) {
      status
    }
  }
`);

type Row = ResultOf<typeof GRADINGS>["agent"]["gradings"]["nodes"][number];

export function Following({ uid }: { uid: string }) {
  useFollow(PROGRESS, { uid });
  return null;
}

function useGradings() {
  return usePages(GRADINGS, { agent: useAgent().uid }, (result) => result.agent.gradings);
}

/** Only an alignment of this very rule is shown, since an edit can change every answer. */
export function LatestAlignment({ category, grader }: { category: Category; grader: Grader }) {
  const agent = useAgent().uid;
  const { data, more } = useGradings();
  const latest = data?.find(
    (each) =>
      each.alignment?.agreement != null &&
      each.status === "FINISHED" &&
      each.name === category.name &&
      isRuleOf(each.rule, grader),
  );
  if (!latest) return data && !more && <small>Not aligned with your labels yet.</small>;
  return (
    <small>
      Aligned <Time at={latest.createdAt} />:{" "}
      <Link href={paths.grading(agent, latest.uid)}>{resultOf(latest)}</Link>
    </small>
  );
}

/** The agent's gradings that `keep` picks. While one of them runs, the page around it fills in too. */
export function Gradings({ title, keep }: { title: string; keep: (grading: Row) => boolean }) {
  const agent = useAgent().uid;
  const all = useGradings();
  const kept = all.data?.filter(keep);
  if (kept?.length === 0 && !all.more) return null;
  const running = kept?.findLast((each) => !each.endedAt);
  return (
    <Section title={title}>
      {running && <Following uid={running.uid} />}
      <Paged pages={{ ...all, data: kept }} empty={<p className="muted">There are none among the latest.</p>}>
        {(rows) => (
          <Table
            label={title}
            rows={rows}
            rowKey={(row) => row.uid}
            columns={[
              {
                head: "Job",
                cell: (row) => (
                  <Link href={paths.grading(agent, row.uid)}>
                    {words(row.purpose)} of {row.name}
                  </Link>
                ),
              },
              { head: "Status", cell: (row) => <Status value={row.status} /> },
              { head: "Result", cell: resultOf },
              { head: "Started", cell: (row) => <Time at={row.createdAt} /> },
            ]}
          />
        )}
      </Paged>
    </Section>
  );
}

function resultOf({ status, alignment, progress }: Row): string {
  if (status === "FINISHED" && alignment?.agreement != null) {
    const labels = alignment.bothPass + alignment.bothFail + alignment.missed + alignment.falseAlarms;
    return `${percent(alignment.agreement)} agreement on ${plural(labels, "label")}, kappa ${kappaOf(alignment.kappa).toLowerCase()}`;
  }
  return status === "QUEUED" ? "" : `${count(progress.done)} of ${count(progress.planned)} read`;
}
