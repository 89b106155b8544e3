import { Link } from "wouter";
import { Verdict } from "../../jobs/Verdict";
import { paths } from "../../paths";
import { useMay } from "../../shell/viewer";
import { Lead } from "../models/NextStep";
import { CheckAgainstLive, MakeCandidate, Serve, Verify } from "./offers";
import { isCandidate, type Training } from "./training";

export function stepOf(training: Training) {
  const [check] = training.checks.nodes;
  const [verification] = training.verifications.nodes;
  if (!training.serving) return "serve";
  if (check?.verdict === "PASS" && !check.provesNothing && !check.changesConfiguration)
    return isCandidate(training) ? "rollOut" : "candidate";
  if (check && (check.verdict || !check.endedAt)) return "readCheck";
  if (!verification || (verification.endedAt && !verification.improvement)) return "verify";
  return verification.improvement === "IMPROVED" || verification.improvement === "NOT_IMPROVED"
    ? "check"
    : "readVerification";
}

/** Of a training that finished. */
export function NextStep({ training }: { training: Training }) {
  const [check] = training.checks.nodes;
  const [verification] = training.verifications.nodes;
  const forAdmins = useMay("ADMIN") ? "" : " An owner or admin can do this.";
  const open = (name: string, path: string) => (
    <Link className="button primary" href={path}>
      {name}
    </Link>
  );
  switch (stepOf(training)) {
    case "serve":
      return (
        <Lead
          title="Serve the model"
          says={`Duet does not run it. Put it behind an OpenAI-compatible API, such as vLLM's or Ollama's, and say where.${forAdmins}`}
        >
          <Serve training={training} look="primary" />
        </Lead>
      );
    case "verify":
      return (
        <Lead
          title="See what training changed"
          says={`A verification replays the agent's tests on the base model and on the trained one.${forAdmins}`}
        >
          <Verify training={training} look="primary" />
        </Lead>
      );
    case "readVerification":
      return (
        verification && (
          <Lead
            title={verification.endedAt ? "Read its verification" : "It is being verified"}
            says={
              verification.improvement === "WORSE"
                ? "It did worse than its base. See on which tests, and then train on another dataset or with other options."
                : verification.endedAt
                  ? "The two models could not be compared. See why, and verify it again."
                  : "The agent's tests are being replayed on the base model and on the trained one."
            }
          >
            {open("Open the verification", paths.verification(verification.uid))}
          </Lead>
        )
      );
    case "check":
      return (
        <Lead
          title="See whether it can take over"
          says={`It ${verification?.improvement === "IMPROVED" ? "did" : "was not shown to do"} better than its base. Only a check says whether it is as good as live.${forAdmins}`}
        >
          <CheckAgainstLive training={training} look="primary" />
        </Lead>
      );
    case "readCheck":
      return (
        check && (
          <Lead
            title={check.verdict ? "Read its check" : "It is being checked against live"}
            says={
              <>
                <Verdict check={check} />{" "}
                {check.verdict &&
                  (check.changesConfiguration
                    ? "That is with another configuration than live's, such as a patched prompt."
                    : "It has not shown that it is as good as live. The check says why, and what can be done.")}
              </>
            }
          >
            {open("Open the check", paths.check(check.uid))}
          </Lead>
        )
      );
    case "candidate":
      return (
        <Lead
          title="Roll it out"
          says={`It passed a check against live. A rollout tries it on real traffic, in stages.${forAdmins}`}
        >
          <MakeCandidate training={training} look="primary" />
        </Lead>
      );
    case "rollOut":
      return (
        <Lead title="It is the rollout's candidate" says="Live gates there say how far it may go.">
          {open("Open Rollout", paths.rollout(training.agent.uid))}
        </Lead>
      );
  }
}
