import { paths } from "../../paths";
import type { Area } from "../../shell/routing";
import { AgentSavings, WorkspaceSavings } from "./Savings";
import "./savings.css";

export const area: Area = {
  pages: { [paths.savings]: WorkspaceSavings },
  agentPages: { "/models/savings": AgentSavings },
};
