import { paths } from "../../paths";
import type { Area } from "../../shell/routing";
import { Connections } from "./Connections";

export const area: Area = { pages: { [paths.connections]: Connections } };
