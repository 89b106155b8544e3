import { paths } from "../../paths";
import type { Area } from "../../shell/routing";
import { Catalog } from "./Catalog";
import { Plans } from "./Plans";
import { Providers } from "./Providers";
import { Trainers } from "./Trainers";
import { WorkspacePage } from "./WorkspacePage";

export const area: Area = {
  pages: {
    [paths.providers]: Providers,
    [paths.catalog]: Catalog,
    [paths.trainers]: Trainers,
    [paths.plans]: Plans,
    [paths.workspacePlan(":uid")]: WorkspacePage,
  },
};
