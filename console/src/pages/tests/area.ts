import { paths } from "../../paths";
import type { Area } from "../../shell/routing";
import { Build } from "./Build";
import { Test } from "./Test";
import { Tests } from "./Tests";

export const area: Area = {
  pages: { [paths.testBuild(":uid")]: Build },
  agentPages: { "/tests": Tests, "/tests/:uid": Test },
};
