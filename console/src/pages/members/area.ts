import { paths } from "../../paths";
import type { Area } from "../../shell/routing";
import { Members } from "./Members";

export const area: Area = { pages: { [paths.members]: Members } };
