import { paths } from "../../paths";
import type { Area } from "../../shell/routing";
import { DatasetPage } from "./DatasetPage";
import { Overview } from "./Overview";
import { TrainingPage } from "./TrainingPage";
import { VerificationPage } from "./VerificationPage";
import "./training.css";

export const area: Area = {
  agentPages: { "/training": Overview },
  pages: {
    [paths.dataset(":uid")]: DatasetPage,
    [paths.training(":uid")]: TrainingPage,
    [paths.verification(":uid")]: VerificationPage,
  },
};
