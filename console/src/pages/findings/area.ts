import { paths } from "../../paths";
import type { Area } from "../../shell/routing";
import { Finding } from "./Finding";
import { Findings } from "./Findings";
import { StressTest } from "./StressTest";

export const area: Area = {
  pages: { [paths.stressTest(":uid")]: StressTest },
  agentPages: { "/findings": Findings, "/findings/:uid": Finding },
};
