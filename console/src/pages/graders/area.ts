import type { Area } from "../../shell/routing";
import { CategoryPage } from "./CategoryPage";
import { Graders } from "./Graders";
import { Grading } from "./Grading";

export const area: Area = {
  agentPages: { "/graders": Graders, "/graders/category": CategoryPage, "/graders/gradings/:uid": Grading },
};
