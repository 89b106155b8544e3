import { paths } from "../../paths";
import type { Area } from "../../shell/routing";
import { NewAgent } from "./NewAgent";
import { Setup } from "./Setup";

export const area: Area = { pages: { [paths.newAgent]: NewAgent }, agentPages: { "/settings": Setup } };
