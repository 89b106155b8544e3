import type { Area } from "../../shell/routing";
import { Gateway } from "./Gateway";

export const area: Area = { agentPages: { "/rollout/gateway": Gateway } };
