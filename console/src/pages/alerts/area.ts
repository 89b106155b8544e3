import { paths } from "../../paths";
import type { Area } from "../../shell/routing";
import { AlertPage } from "./AlertPage";
import { Alerts } from "./Alerts";
import { Channels } from "./Channels";

export const area: Area = {
  pages: { [paths.alerts]: Alerts, [paths.alert(":uid")]: AlertPage, [paths.channels]: Channels },
};
