import { paths } from "../../paths";
import type { Area } from "../../shell/routing";
import { Billing } from "./Billing";
import { StatementPage } from "./StatementPage";

export const area: Area = { pages: { [paths.billing]: Billing, [paths.statement(":uid")]: StatementPage } };
