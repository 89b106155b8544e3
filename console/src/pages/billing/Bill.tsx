import { graphql, type ResultOf } from "../../api/graphql";
import { Stat, Stats } from "../../ui/Figures";
import { cents, count, day, exactDollars, month } from "../../ui/format";
import { Empty } from "../../ui/Loaded";
import { Badge } from "../../ui/Status";
import { Table } from "../../ui/Table";
import { minimumOf, percentage, utc } from "./wording";

export const BILL = graphql(`
  fragment BillParts on Bill {
    metered
    minimum
    due
    currentModelsCost
    saved
    plans {
      planUid
      since
      until
      percentage
      monthlyMinimum
    }
    lines {
      agent
      model
      currentModel
      percentage
      lateFrom
      answers
      uncachedInputTokens
      cachedInputTokens
      outputTokens
      currentModelCost
      exactAmount
      amount
      price {
        input
        cachedInput
        output
        origin
        dated
      }
    }
  }
`);

type Figures = ResultOf<typeof BILL>;
type Line = Figures["lines"][number];

export function Bill({ bill, isOpen }: { bill: Figures; isOpen: boolean }) {
  const { saved } = bill;
  const hasMinimum = Number(bill.minimum) > 0;
  const minimum = `The higher of metered and the ${cents(bill.minimum)} minimum${isOpen ? ", if the plan stays" : ""}`;
  const saving = saved?.startsWith("-")
    ? "More is due than they would have charged"
    : "Their charge for these tokens, less what is due. Savings compares whole conversations";
  return (
    <div className="stack">
      <Stats>
        <Stat
          label={isOpen ? "Due so far" : "Due"}
          value={cents(bill.due)}
          note={hasMinimum ? minimum : "There is no minimum"}
        />
        <Stat label="Metered" value={cents(bill.metered)} note="The sum of the lines" />
        <Stat
          label="On the current models"
          value={cents(bill.currentModelsCost)}
          note="What they would have charged for the same tokens"
        />
        <Stat
          label="Saved"
          value={saved === null ? "–" : cents(saved)}
          note={saved === null ? "Nothing was metered" : saving}
        />
      </Stats>
      {bill.lines.length ? (
        <Lines lines={bill.lines} />
      ) : (
        <Empty title="No answer was metered">
          Answers are metered when one of the operator's models serves an agent's rollout.
        </Empty>
      )}
      {bill.plans.length > 0 && (
        <Table
          label="Plans in force"
          rows={bill.plans}
          rowKey={(span) => span.planUid}
          columns={[
            { head: "Plan in force", cell: (span) => `${utc(span.since)} to ${utc(span.until)}` },
            { head: "Percentage", kind: "number", cell: (span) => percentage(span.percentage) },
            { head: "Minimum", kind: "number", cell: (span) => minimumOf(span.monthlyMinimum) },
          ]}
        />
      )}
      <small>
        {bill.lines.length > 0 &&
          "A line's amount is its percentage of the unrounded cost on the current model, rounded half up to the cent. "}
        {hasMinimum && "Each plan's minimum counts for its share of the month."}
      </small>
    </div>
  );
}

function Lines({ lines }: { lines: Line[] }) {
  return (
    <Table
      label="Lines"
      rows={lines}
      rowKey={(_, at) => at}
      columns={[
        {
          head: "Agent and model",
          cell: (line) => (
            <>
              <p className="strong">{line.agent}</p>
              <p>{line.model}</p>
              <p>
                <small>In place of {line.currentModel}</small>
              </p>
              {line.lateFrom && <Badge>Late, from {month(line.lateFrom)}</Badge>}
            </>
          ),
        },
        { head: "Answers", kind: "number", cell: (line) => count(line.answers) },
        { head: "Tokens, and price per million", cell: (line) => <Tokens line={line} /> },
        { head: "On the current model", kind: "number", cell: (line) => cents(line.currentModelCost) },
        { head: "Percentage", kind: "number", cell: (line) => percentage(line.percentage) },
        {
          head: "Amount",
          kind: "number",
          cell: (line) => (
            <>
              <p className="strong">{cents(line.amount)}</p>
              {exactDollars(line.exactAmount) !== cents(line.amount) && (
                <small>from {exactDollars(line.exactAmount)}</small>
              )}
            </>
          ),
        },
      ]}
    />
  );
}

function Tokens({ line }: { line: Line }) {
  const { input, cachedInput, output, origin, dated } = line.price;
  return (
    <>
      <p>
        {count(line.uncachedInputTokens)} input at {exactDollars(input)}
      </p>
      <p>
        {count(line.cachedInputTokens)} cached at {exactDollars(cachedInput)}
      </p>
      <p>
        {count(line.outputTokens)} output at {exactDollars(output)}
      </p>
      <small>
        {origin === "INVOICE" ? "Invoice" : "Catalog"} price of {day(dated)}
      </small>
    </>
  );
}
