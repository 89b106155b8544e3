import { paths } from "../../paths";
import type { Area } from "../../shell/routing";
import { Audit } from "./Audit";

export const area: Area = { pages: { [paths.audit]: Audit } };
