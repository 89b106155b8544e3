import { paths } from "../../paths";
import type { Area } from "../../shell/routing";
import { Switches } from "./Switches";
import { SwitchPage } from "./SwitchPage";

export const area: Area = {
  pages: { [paths.switch(":uid")]: SwitchPage },
  agentPages: { "/models/switches": Switches },
};
