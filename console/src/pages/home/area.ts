import { paths } from "../../paths";
import type { Area } from "../../shell/routing";
import { Home } from "./Home";
import "./home.css";

export const area: Area = { pages: { [paths.home]: Home } };
