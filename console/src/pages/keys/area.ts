import { paths } from "../../paths";
import type { Area } from "../../shell/routing";
import { Keys } from "./Keys";

export const area: Area = { pages: { [paths.keys]: Keys } };
