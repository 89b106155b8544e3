import type { Area } from "../../shell/routing";
import { Rollout } from "./Rollout";
import "./rollout.css";

export const area: Area = { agentPages: { "/rollout": Rollout } };
