import { Link } from "wouter";
import { graphql } from "../../api/graphql";
import { usePages } from "../../api/reading";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { useAddressState } from "../../ui/address";
import { Checkbox } from "../../ui/fields";
import { plural } from "../../ui/format";
import { Paged } from "../../ui/Loaded";
import { Prose } from "../../ui/Notice";
import { Section } from "../../ui/Page";
import { Table } from "../../ui/Table";
import { Answer } from "./Answer";

const ITEMS = graphql(`
  query GradingItems($uid: ID!, $onlyDisagreements: Boolean!, $after: String) {
    grading(uid: $uid) {
      items(onlyDisagreements: $onlyDisagreements, first: 25, after: $after) {
        nodes {
          label
          holds
          reason
          conversation {
            uid
            id
            opening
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
`);

interface Grading {
  uid: string;
  purpose: string;
  isSignal: boolean;
  endedAt: string | null;
  counts: { noVerdict: number } | null;
}

export function GradingItems({ grading: { uid, purpose, isSignal, endedAt, counts } }: { grading: Grading }) {
  const agent = useAgent().uid;
  const [all, setAll] = useAddressState("all");
  const isAlignment = purpose === "ALIGNMENT";
  const isBackfill = purpose === "BACKFILL";
  const onlyDisagreements = isAlignment && !all;
  const items = usePages(ITEMS, { uid, onlyDisagreements }, (result) => result.grading.items);
  if (isBackfill && items.data?.length === 0) return null;
  const title = isBackfill ? "No verdict" : onlyDisagreements ? "Disagreements" : "Conversations";
  const leftOut =
    isAlignment && counts?.noVerdict
      ? `The figures leave out ${plural(counts.noVerdict, "conversation")} with no verdict.`
      : null;
  return (
    <Section
      title={title}
      about={isBackfill ? "Another backfill will try these again." : leftOut}
      actions={
        isAlignment && (
          <Checkbox
            label="Show every conversation"
            checked={!!all}
            onChange={(event) => setAll(event.target.checked ? "yes" : "")}
          />
        )
      }
    >
      <Paged pages={items} empty={<p className="muted">{endedAt ? "There are none." : "None so far."}</p>}>
        {(rows) => (
          <Table
            label={title}
            rows={rows}
            rowKey={(row) => row.conversation.uid}
            columns={[
              {
                head: "Conversation",
                cell: ({ conversation }) => (
                  <>
                    <Link className="clamp" href={paths.conversation(agent, conversation.uid)}>
                      {conversation.opening ?? conversation.id}
                    </Link>
                    {conversation.opening && <small className="clamp">{conversation.id}</small>}
                  </>
                ),
              },
              isAlignment && { head: "Label", cell: (row) => <Answer holds={row.label} /> },
              !isBackfill && {
                head: isSignal ? "Answer" : "Grader",
                cell: (row) => <Answer holds={row.holds} isSignal={isSignal} />,
              },
              rows.some((row) => row.reason) && {
                head: "Reason",
                cell: (row) => row.reason && <Prose text={row.reason} />,
              },
            ]}
          />
        )}
      </Paged>
    </Section>
  );
}
