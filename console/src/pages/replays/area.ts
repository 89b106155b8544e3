import { paths } from "../../paths";
import type { Area } from "../../shell/routing";
import { Replay } from "./Replay";

export const area: Area = { pages: { [paths.replay(":uid")]: Replay } };
