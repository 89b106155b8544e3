import { Link } from "wouter";
import { useRead } from "../../api/reading";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { Stat, Stats } from "../../ui/Figures";
import { cents, month } from "../../ui/format";
import { Empty, Loaded } from "../../ui/Loaded";
import { Notice } from "../../ui/Notice";
import { Page } from "../../ui/Page";
import { ModelsPage } from "../models/ModelsPage";
import { moveOf } from "../switches/parts";
import { SAVINGS, type Figures } from "./figures";
import { MonthLines } from "./MonthLines";

/** Null is the whole workspace. */
interface Whose {
  agent: string | null;
}

const NOT_MEASURED = "Not measured";
// Without the mark, Excel reads names in other scripts as nonsense.
const BYTE_ORDER_MARK = "\uFEFF";

export function WorkspaceSavings() {
  return (
    <Page title="Savings" about="What your switches have saved, measured on production traffic.">
      <Savings agent={null} />
    </Page>
  );
}

export function AgentSavings() {
  return (
    <ModelsPage>
      <Savings agent={useAgent().uid} />
    </ModelsPage>
  );
}

function Savings({ agent }: Whose) {
  return (
    <Loaded read={useRead(SAVINGS, { agent })}>
      {({ savings }) => (
        <>
          {savings.isCatchingUp && <CatchingUp agent={agent} />}
          {savings.months.length ? (
            <Totals savings={savings} />
          ) : (
            <Empty title="No savings yet">
              <p>
                They are measured from an agent's first switch. Check a cheaper model, and switch on a pass.
              </p>
              <Link href={agent ? paths.models(agent) : paths.home}>
                {agent ? "Find a cheaper model" : "Choose an agent"}
              </Link>
            </Empty>
          )}
          {savings.provisionalSwitches.length > 0 && (
            <Notice>
              {savings.provisionalSwitches.map((each) => (
                <p key={each.uid}>
                  {each.agent.name}: <Link href={paths.switch(each.uid)}>{moveOf(each)}</Link> is provisional.
                  It counts once that model serves most of the traffic.
                </p>
              ))}
            </Notice>
          )}
          {savings.months.toReversed().map((each) => (
            <MonthLines key={each.month} of={each} namesAgents={!agent} />
          ))}
        </>
      )}
    </Loaded>
  );
}

function CatchingUp({ agent }: Whose) {
  useRead(SAVINGS, { agent }, { every: 1000 });
  return (
    <Notice tone="busy">Some conversations are still being added up, so these figures will change.</Notice>
  );
}

function Totals({ savings: { net, gross, months, csv } }: { savings: Figures }) {
  const latest = months.at(-1);
  const amount = (value: string | null) => (value === null ? NOT_MEASURED : cents(value));
  return (
    <div className="stack">
      <Stats>
        <Stat
          label="Net savings"
          value={amount(net)}
          note={net === null ? "Each month below says why" : "After significant losses in outcomes"}
        />
        <Stat label="Gross savings" value={amount(gross)} note="The fall in what conversations cost" />
        {latest && (
          <Stat label={month(latest.month)} value={amount(latest.net)} note="Net, in this month alone" />
        )}
      </Stats>
      <div className="row spread">
        <small>Months are in UTC. Open a figure for the counts and prices behind it.</small>
        <Download csv={csv} />
      </div>
    </div>
  );
}

function Download({ csv }: { csv: string }) {
  function save() {
    const href = URL.createObjectURL(new Blob([BYTE_ORDER_MARK, csv], { type: "text/csv" }));
    Object.assign(document.createElement("a"), { href, download: "savings.csv" }).click();
    // The browser reads the file only after the click has returned.
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }
  return <button onClick={save}>Download CSV</button>;
}
