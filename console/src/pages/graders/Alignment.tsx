import { graphql, type ResultOf } from "../../api/graphql";
import { Stat, Stats } from "../../ui/Figures";
import { count, percent, plural } from "../../ui/format";
import { Table } from "../../ui/Table";

export const ALIGNMENT = graphql(`
  fragment AlignmentParts on Alignment {
    bothPass
    bothFail
    missed
    falseAlarms
    agreement
    kappa
  }
`);

export const kappaOf = (kappa: number | null) => (kappa === null ? "Not defined" : kappa.toFixed(2));

export function Alignment({
  alignment,
  isFinal,
}: {
  alignment: ResultOf<typeof ALIGNMENT>;
  isFinal: boolean;
}) {
  const { bothPass, bothFail, missed, falseAlarms, agreement, kappa } = alignment;
  if (agreement === null)
    return <p className="muted">There is no verdict to set against a label{isFinal ? "" : " so far"}.</p>;
  const agreed = bothPass + bothFail;
  const soFar = isFinal ? "" : " so far";
  return (
    <div className="stack">
      <Stats>
        <Stat
          label={`Agreement${soFar}`}
          value={percent(agreement)}
          note={`${count(agreed)} of ${plural(agreed + missed + falseAlarms, "label")}`}
        />
        <Stat
          label={`Kappa${soFar}`}
          value={kappaOf(kappa)}
          note={
            kappa === null
              ? "It needs both passes and fails."
              : "1 is perfect, 0 is chance. Go by this when failures are rare."
          }
        />
      </Stats>
      <Table
        label="Labels against the grader"
        rows={[
          {
            label: "Labelled pass",
            passes: `${count(bothPass)} agreed`,
            fails: plural(falseAlarms, "false alarm"),
          },
          { label: "Labelled fail", passes: `${count(missed)} missed`, fails: `${count(bothFail)} agreed` },
        ]}
        rowKey={(row) => row.label}
        columns={[
          { head: "In Review", cell: (row) => <span className="strong">{row.label}</span> },
          { head: "Grader passes", cell: (row) => row.passes },
          { head: "Grader fails", cell: (row) => row.fails },
        ]}
      />
    </div>
  );
}
