import { paths } from "../../paths";
import type { Area } from "../../shell/routing";
import { Comparison } from "./Comparison";

export const area: Area = { pages: { [paths.comparison(":uid")]: Comparison } };
