import { Link } from "wouter";
import { graphql } from "../../api/graphql";
import { usePages, useRead } from "../../api/reading";
import { paths } from "../../paths";
import { useUid } from "../../shell/routing";
import { day } from "../../ui/format";
import { Empty, Loaded, Paged } from "../../ui/Loaded";
import { Page, Section } from "../../ui/Page";
import { Table } from "../../ui/Table";
import { MonthBill } from "../billing/MonthBill";
import { PLAN, PlanCard, STANDING, waiting, Wishes } from "../billing/Plan";
import { describeRates, minimumOf, monthly, percentage, utc } from "../billing/wording";
import { SetPlan } from "./SetPlan";

const WORKSPACE = graphql(`
  query OperatedWorkspace($uid: ID!) {
    workspace(uid: $uid) {
      uid
      name
      createdAt
    }
  }
`);
const HISTORY = graphql(
  `
    query PlanHistory($workspace: ID!, $after: String) {
      plans(workspace: $workspace, first: 20, after: $after) {
        nodes {
          ...PlanParts
        }
        pageInfo {
          hasNextPage
          endCursor
        }
        totalCount
      }
    }
  `,
  [PLAN],
);

export function WorkspacePage() {
  const uid = useUid();
  const read = useRead(WORKSPACE, { uid });
  const shown = read.data?.workspace;
  return (
    <Page
      title={shown?.name ?? "Workspace"}
      about={
        shown && (
          <>
            <Link href={paths.plans}>Workspaces</Link> · Created on {day(shown.createdAt)} ·{" "}
            <code>{uid}</code>
          </>
        )
      }
      actions={shown && <SetPlan workspace={shown} label="Change the plan" look="primary" />}
    >
      <Loaded read={read}>
        {() => (
          <>
            <InForce workspace={uid} />
            <MonthBill workspace={uid} />
            <History workspace={uid} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

function InForce({ workspace }: { workspace: string }) {
  return (
    <Loaded read={useRead(STANDING, { workspace })}>
      {({ plan, planRequest }) => {
        const request = waiting(planRequest);
        return (
          <>
            {request && (
              <Section title="Waiting request" about="The next plan that you put in force answers it.">
                <div className="card">
                  <Wishes request={request} />
                </div>
              </Section>
            )}
            <Section title="Plan">
              <PlanCard plan={plan} />
            </Section>
          </>
        );
      }}
    </Loaded>
  );
}

function History({ workspace }: { workspace: string }) {
  const plans = usePages(HISTORY, { workspace }, (result) => result.plans);
  return (
    <Section title="Plan history">
      <Paged
        pages={plans}
        empty={
          <Empty title="It has only had the starter plan">
            Each plan that you put in force is kept here.
          </Empty>
        }
      >
        {(rows) => (
          <Table
            label="Plan history"
            rows={rows}
            rowKey={(plan, at) => plan.uid ?? at}
            columns={[
              { head: "From", cell: (plan) => plan.since && utc(plan.since) },
              { head: "Simulated", cell: (plan) => monthly(plan.simulated) },
              { head: "Judged", cell: (plan) => monthly(plan.judged) },
              {
                head: "Inference billing",
                cell: (plan) => (plan.percentage === null ? "None" : percentage(plan.percentage)),
              },
              { head: "Minimum", cell: (plan) => minimumOf(plan.monthlyMinimum) },
              {
                head: "Invoice prices",
                cell: ({ invoicePrices }) =>
                  invoicePrices.length
                    ? invoicePrices.map((price) => (
                        <p key={price.model}>
                          {price.model}: {describeRates(price)}
                        </p>
                      ))
                    : "None",
              },
            ]}
          />
        )}
      </Paged>
    </Section>
  );
}
