import { paths } from "../../paths";
import type { Area } from "../../shell/routing";
import { Privacy } from "./Privacy";

export const area: Area = { pages: { [paths.privacy]: Privacy } };
