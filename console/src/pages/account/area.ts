import { paths } from "../../paths";
import type { Area } from "../../shell/routing";
import { Account } from "./Account";

export const area: Area = { pages: { [paths.account]: Account } };
