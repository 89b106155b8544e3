import { Link } from "wouter";
import { act } from "../../api/client";
import { graphql } from "../../api/graphql";
import { usePages, useRead } from "../../api/reading";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { FormDialog } from "../../ui/actions";
import { Input } from "../../ui/fields";
import { plural } from "../../ui/format";
import { Empty, Loaded, Paged } from "../../ui/Loaded";
import { Section } from "../../ui/Page";
import { Status } from "../../ui/Status";
import { Table } from "../../ui/Table";
import { Time } from "../../ui/Time";
import { ModelsPage } from "../models/ModelsPage";
import { Concerns } from "./Concerns";
import { moveOf, ORIGINS, SWITCH, timeOf, Verified, When } from "./parts";

const SWITCHES = graphql(
  `
    query Switches($agent: String!, $after: String) {
      switches(agent: $agent, first: 20, after: $after) {
        nodes {
          ...SwitchSummary
        }
        pageInfo {
          hasNextPage
          endCursor
        }
        totalCount
      }
    }
  `,
  [SWITCH],
);
const ADD = graphql(`
  mutation AddSwitch($agent: String!, $from: String!, $to: String!, $at: DateTime) {
    addSwitch(agent: $agent, fromModel: $from, toModel: $to, at: $at) {
      __typename
    }
  }
`);
const GUARD = graphql(`
  query GuardSetting($agent: String!) {
    guardSetting(agent: $agent) {
      days
    }
  }
`);
const SET_DAYS = graphql(`
  mutation SetGuardDays($agent: String!, $days: Int!) {
    setGuardDays(agent: $agent, days: $days) {
      __typename
    }
  }
`);

export function Switches() {
  const { uid: agent, kind } = useAgent();
  const empty = (
    <Empty title="No switch yet">
      <p>
        {kind === "HOSTED"
          ? "Switch live, on a check that passed, makes one."
          : "Change the model in your code. The first conversation that names a new model records one."}
      </p>
    </Empty>
  );
  return (
    <ModelsPage>
      <Concerns />
      <Section
        title="Switches"
        about="The agent's moves from one model to another. Savings are measured from each."
        actions={<AddSwitch agent={agent} />}
      >
        <Paged pages={usePages(SWITCHES, { agent }, (result) => result.switches)} empty={empty}>
          {(switches) => (
            <Table
              label="Switches"
              rows={switches}
              rowKey={(each) => each.uid}
              columns={[
                { head: "Switch", cell: (each) => <Link href={paths.switch(each.uid)}>{moveOf(each)}</Link> },
                { head: "Made", cell: (each) => <Time at={each.switchedAt} /> },
                { head: "Status", cell: (each) => <Status value={each.status} /> },
                { head: "Check", cell: (each) => <Verified by={each.verifiedBy} /> },
                { head: "Recorded by", cell: (each) => ORIGINS[each.origin] },
              ]}
            />
          )}
        </Paged>
      </Section>
      <GuardDays agent={agent} />
    </ModelsPage>
  );
}

function AddSwitch({ agent }: { agent: string }) {
  return (
    <FormDialog
      label="Add a switch"
      submit="Add"
      needs="ADMIN"
      onSubmit={(values) =>
        act(ADD, {
          agent,
          from: values.text("from"),
          to: values.text("to"),
          at: values.optional("at") && timeOf(values),
        })
      }
    >
      <p>This only records one that the traffic does not show, such as a return to an earlier model.</p>
      <Input label="From model" name="from" required />
      <Input label="To model" name="to" required />
      <When hint="Empty means this moment." />
    </FormDialog>
  );
}

function GuardDays({ agent }: { agent: string }) {
  return (
    <Section title="Outcome guard">
      <Loaded read={useRead(GUARD, { agent })}>
        {({ guardSetting: { days } }) => (
          <div className="card heading">
            <p>
              For <span className="strong">{plural(days, "day")}</span> after a switch, Duet compares the
              primary outcome and the rate of issues with what they were before. A significant loss sends one
              alert. Duet never reverts by itself.
            </p>
            <FormDialog
              label="Change the days"
              submit="Save"
              needs="ADMIN"
              onSubmit={(values) => act(SET_DAYS, { agent, days: Number(values.text("days")) })}
            >
              <Input
                label="Days after a switch"
                hint="1 to 90. It applies to the live switch too."
                name="days"
                type="number"
                min={1}
                max={90}
                required
                defaultValue={days}
              />
            </FormDialog>
          </div>
        )}
      </Loaded>
    </Section>
  );
}
