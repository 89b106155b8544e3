import type { Area } from "../../shell/routing";
import { Review } from "./Review";

export const area: Area = { agentPages: { "/review": Review } };
