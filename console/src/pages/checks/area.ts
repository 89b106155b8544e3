import { paths } from "../../paths";
import type { Area } from "../../shell/routing";
import { CandidateCheck } from "./CandidateCheck";
import { CheckCard } from "./CheckCard";
import { Shortlist } from "./Shortlist";
import "./checks.css";

export const area: Area = {
  pages: {
    [paths.check(":uid")]: CheckCard,
    [paths.shortlist(":uid")]: Shortlist,
    [paths.candidateCheck(":uid")]: CandidateCheck,
  },
};
