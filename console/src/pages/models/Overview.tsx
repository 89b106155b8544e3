import { useRead } from "../../api/reading";
import { useAgent } from "../../shell/AgentFrame";
import { Loaded } from "../../ui/Loaded";
import { Concerns } from "../switches/Concerns";
import { Candidates } from "./Candidates";
import { Catalog } from "./Catalog";
import { LatestChecks } from "./Checks";
import { ModelsPage } from "./ModelsPage";
import { NextStep } from "./NextStep";
import { hasTraffic, SPEND } from "./spend";
import { Spending } from "./Spending";
import { Obstacle, Shutdowns } from "./Warnings";

export function Overview() {
  const read = useRead(SPEND, { agent: useAgent().uid });
  return (
    <ModelsPage>
      <Concerns />
      <Shutdowns />
      <Obstacle />
      <Loaded read={read}>
        {({ spend }) => (
          <>
            <NextStep spend={spend} />
            {spend.candidates.length > 0 && <Candidates spend={spend} />}
            <LatestChecks />
            {hasTraffic(spend) ? <Spending spend={spend} /> : <Catalog />}
          </>
        )}
      </Loaded>
    </ModelsPage>
  );
}
