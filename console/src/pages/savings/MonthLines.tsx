import { Link } from "wouter";
import { paths } from "../../paths";
import { useAddressState } from "../../ui/address";
import { cents, count, month } from "../../ui/format";
import { Prose } from "../../ui/Notice";
import { Section } from "../../ui/Page";
import { Table } from "../../ui/Table";
import { moveOf, Verified } from "../switches/parts";
import type { Line, Month } from "./figures";
import { intervalOf, Workings } from "./Workings";

export function MonthLines({ of, namesAgents }: { of: Month; namesAgents: boolean }) {
  const [chosen, choose] = useAddressState("line");
  const keyOf = (line: Line) => `${of.month}.${line.switch.uid}`;
  const opened = of.lines.find((line) => keyOf(line) === chosen);
  const figure = (line: Line, shown: string) => (
    <button className="quiet savings-figure" aria-haspopup="dialog" onClick={() => choose(keyOf(line))}>
      {shown}
    </button>
  );
  return (
    <Section
      title={month(of.month)}
      actions={of.net !== null && <span className="strong">{cents(of.net)} net</span>}
    >
      <Table
        label={`Savings in ${month(of.month)}`}
        rows={of.lines}
        rowKey={keyOf}
        columns={[
          { head: "Switch", cell: (line) => <Named line={line} namesAgent={namesAgents} /> },
          {
            head: "Conversations",
            kind: "number",
            cell: ({ actual: { conversations, priced } }) => (
              <>
                {count(conversations)}
                {conversations > 0 && <p className="muted nowrap">{sharePriced(priced, conversations)}</p>}
              </>
            ),
          },
          {
            head: "Gross, with 95% interval",
            kind: "number",
            cell: (line) =>
              line.gross !== null && (
                <>
                  {figure(line, cents(line.gross))}
                  <p className="muted">{intervalOf(line)}</p>
                </>
              ),
          },
          {
            head: "Losses subtracted",
            kind: "number",
            cell: (line) =>
              line.net !== null && figure(line, Number(line.losses) ? cents(line.losses) : "None"),
          },
          {
            head: "Net",
            kind: "number",
            cell: (line) => figure(line, line.net === null ? "Not measured" : cents(line.net)),
          },
        ]}
      />
      {opened && <Workings line={opened} month={month(of.month)} onClose={() => choose("")} />}
    </Section>
  );
}

/** Rounded down, so that 100% means all. */
function sharePriced(priced: number, all: number): string {
  return `${Math.floor((1000 * priced) / all) / 10}% priced`;
}

function Named({ line, namesAgent }: { line: Line; namesAgent: boolean }) {
  const { uid, agent, verifiedBy } = line.switch;
  const losses = line.outcomes
    .filter(({ loss }) => Number(loss))
    .map(({ loss, rate, isSubtracted }) => {
      const fate = isSubtracted ? "significant, and subtracted" : "inconclusive, and not subtracted";
      return `A loss of ${cents(loss)} on ${rate.name} is ${fate}.`;
    });
  return (
    <>
      <Link href={paths.switch(uid)}>
        {namesAgent && `${agent.name}: `}
        {moveOf(line.switch)}
      </Link>{" "}
      <Verified by={verifiedBy} />
      <p className="muted">
        <Prose text={[line.whyNotMeasured, ...line.notes, ...losses].filter(Boolean).join(" ")} />
      </p>
    </>
  );
}
