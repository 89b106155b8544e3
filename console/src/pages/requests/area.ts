import type { Area } from "../../shell/routing";
import { Requests } from "./Requests";

export const area: Area = { agentPages: { "/rollout/requests": Requests } };
