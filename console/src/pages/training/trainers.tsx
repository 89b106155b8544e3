import { Link } from "wouter";
import { graphql, type ResultOf } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { paths } from "../../paths";
import { useViewer } from "../../shell/viewer";
import { Notice } from "../../ui/Notice";

const TRAINERS = graphql(`
  query Trainers {
    trainers {
      name
      description
      enabled
      baseModels
      problem
    }
  }
`);

export type Trainer = ResultOf<typeof TRAINERS>["trainers"][number];

/** A job's progress does not change them. */
export const useTrainers = () => useRead(TRAINERS, {}, { isShell: true });

export const isUsable = ({ enabled, problem }: Trainer): boolean => enabled && !problem;

/** Nothing while some trainer can be used. */
export function NoTrainer() {
  const trainers = useTrainers().data?.trainers;
  const { isOperator } = useViewer();
  if (!trainers || trainers.some(isUsable)) return null;
  return (
    <Notice>
      <p className="strong">
        {trainers.some(({ enabled }) => enabled)
          ? "No enabled trainer can work on this server"
          : "No trainer is enabled"}
      </p>
      <p>
        You can still build a dataset, download it, and train elsewhere. To train here,{" "}
        {isOperator ? (
          <Link href={paths.trainers}>set up a trainer</Link>
        ) : (
          "ask whoever hosts this Duet server"
        )}
        .
      </p>
    </Notice>
  );
}
