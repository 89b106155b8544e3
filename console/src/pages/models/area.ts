import type { Area } from "../../shell/routing";
import { CatalogTab } from "./Catalog";
import { Checks } from "./Checks";
import { Overview } from "./Overview";
import { Releases } from "./Releases";
import "./models.css";

export const area: Area = {
  agentPages: {
    "/models": Overview,
    "/models/catalog": CatalogTab,
    "/models/checks": Checks,
    "/models/releases": Releases,
  },
};
