import type { Area } from "../../shell/routing";
import { Configurations } from "./Configurations";

export const area: Area = { agentPages: { "/configurations": Configurations } };
