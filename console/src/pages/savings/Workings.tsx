import { Dialog } from "../../ui/Dialog";
import { Facts } from "../../ui/Figures";
import { cents, count, day, exactDollars, plural, words } from "../../ui/format";
import { Notice, Prose } from "../../ui/Notice";
import { Table } from "../../ui/Table";
import { moveOf, rateColumns } from "../switches/parts";
import type { Cost, Line } from "./figures";

type Outcome = Line["outcomes"][number];

export function intervalOf({ grossLow, grossHigh }: Line): string {
  return grossLow === null ? "Too few for an interval" : `${cents(grossLow)} to ${cents(grossHigh)}`;
}

/** The counts and prices behind one line. */
export function Workings({ line, month, onClose }: { line: Line; month: string; onClose: () => void }) {
  const { baseline, actual } = line;
  return (
    <Dialog wide title={`${month}: ${moveOf(line.switch)}`} onClose={onClose}>
      {line.whyNotMeasured ? (
        <Notice tone="warn">
          <p>
            <Prose text={line.whyNotMeasured} />
          </p>
        </Notice>
      ) : (
        <div className="card">
          <Facts
            of={{
              Gross: `(${exactDollars(baseline.perConversation)} − ${exactDollars(actual.perConversation)}) × ${plural(actual.conversations, "conversation")} = ${cents(line.gross)}`,
              "95% interval": intervalOf(line),
              "Losses subtracted": cents(line.losses),
              Net: <span className="strong">{cents(line.net)}</span>,
            }}
          />
        </div>
      )}
      <Period title="Baseline" cost={baseline} />
      <Period title={month} cost={actual} />
      <h3>Outcomes</h3>
      {line.outcomes.length ? (
        <Outcomes outcomes={line.outcomes} />
      ) : (
        <p className="muted">The agent declares no outcome, so no loss can be measured.</p>
      )}
      <form method="dialog" className="row buttons">
        <button className="primary">Done</button>
      </form>
    </Dialog>
  );
}

/** A period stops just short of `until`, so a month's does not name the 1st of the next. */
function lastDay({ since, until }: Cost): string {
  return day(new Date(Math.max(Date.parse(since), Date.parse(until) - 1)).toISOString());
}

function Period({ title, cost }: { title: string; cost: Cost }) {
  return (
    <div className="stack tight">
      <h3>{title}</h3>
      <p className="muted">
        {day(cost.since)} to {lastDay(cost)}: {count(cost.priced)} of{" "}
        {plural(cost.conversations, "conversation")} priced
        {cost.total !== null &&
          `, at ${exactDollars(cost.total)} in all and ${exactDollars(cost.perConversation)} each`}
        .
        {cost.reporting > 0 &&
          ` Of that, ${exactDollars(cost.reportedCost)} is what ${count(cost.reporting)} reported.`}
      </p>
      {cost.charges.length > 0 && (
        <Table
          label={`Charges: ${title}`}
          rows={cost.charges}
          rowKey={(_, at) => at}
          columns={[
            { head: "Model", cell: (charge) => charge.model },
            { head: "Kind", cell: (charge) => words(charge.bucket) },
            { head: "Tokens", kind: "number", cell: (charge) => count(charge.tokens) },
            { head: "Per million", kind: "number", cell: (charge) => exactDollars(charge.rate) },
            { head: "Cost", kind: "number", cell: (charge) => exactDollars(charge.cost) },
          ]}
        />
      )}
    </div>
  );
}

function Outcomes({ outcomes }: { outcomes: Outcome[] }) {
  return (
    <Table
      label="Outcomes"
      rows={outcomes}
      rowKey={({ rate }) => rate.name}
      columns={[
        { head: "Outcome", cell: ({ rate }) => rate.name },
        ...rateColumns((outcome: Outcome) => outcome.rate),
        {
          head: "Value per conversation",
          cell: ({ rate, valueBefore, valueAfter }) =>
            rate.whyNotCompared ?? `${exactDollars(valueBefore)} to ${exactDollars(valueAfter)}`,
        },
        {
          head: "Loss",
          kind: "number",
          cell: ({ loss, isSubtracted }) => (
            <>
              {cents(loss)}
              {Number(loss) > 0 && <p className="muted">{isSubtracted ? "Subtracted" : "Not subtracted"}</p>}
            </>
          ),
        },
      ]}
    />
  );
}
