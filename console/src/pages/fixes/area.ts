import { paths } from "../../paths";
import type { Area } from "../../shell/routing";
import { FixProof } from "./FixProof";

export const area: Area = { pages: { [paths.fixProof(":uid")]: FixProof } };
