import { words } from "../../ui/format";
import { paths } from "../../paths";

/** Those whose own two parts do not make a sentence. */
const ACTIONS = new Map([
  ["agent.applied", "Agent file applied"],
  ["history.queued", "History queued for judging"],
  ["member.opt_ins_set", "Email alerts chosen"],
  ["model.served", "Model's serving changed"],
  ["plan.set", "Plan put in force"],
  ["privacy.set", "Privacy settings changed"],
  ["rollout.set", "Rollout settings changed"],
  ["switch.switched_live", "Switched live"],
  ["trainer.set", "Trainer's base models set"],
  ["training.served", "Trained model's serving set"],
]);
const NOUNS = new Map([
  ["api_key", "API key"],
  ["channel", "Alert channel"],
  ["sign_in_link", "Sign-in link"],
]);
/** What null stands for under these names. */
const NULLS = new Map([
  ["simulated", "unlimited"],
  ["judged", "unlimited"],
  ["kinds", "all"],
  ["retention_days", "for ever"],
]);
const MOMENT = /^(\d{4}-\d\d-\d\d)T(\d\d:\d\d):[\d.]+(\+00:00|Z)$/;
/** By how a subject's uid begins. */
const PAGES = new Map([
  ["chk", paths.check],
  ["cmp", paths.comparison],
  ["cnd", paths.candidateCheck],
  ["bld", paths.testBuild],
  ["str", paths.stressTest],
  ["fix", paths.fixProof],
  ["swt", paths.switch],
  ["dts", paths.dataset],
  ["trn", paths.training],
  ["vrf", paths.verification],
]);

export function describeAction(action: string): string {
  const [noun = "", verb = ""] = action.split(".");
  return ACTIONS.get(action) ?? `${NOUNS.get(noun) ?? words(noun)} ${verb.replaceAll("_", " ")}`;
}

export function pageOf(action: string, subject: string): string | undefined {
  // A trainer's subject is its name, which may begin as a uid does.
  if (action === "trainer.set" || action.endsWith(".deleted")) return undefined;
  return PAGES.get(subject.slice(0, 3))?.(subject);
}

/** As names and values. `names` has the names to show in place of uids. */
export function describeDetails(details: unknown, names: Map<string, string>): [string, string][] {
  function describe(name: string, value: unknown): string {
    if (value === null) return NULLS.get(name) ?? "none";
    if (typeof value === "boolean") return value ? "yes" : "no";
    if (typeof value !== "object")
      return names.get(String(value)) ?? String(value).replace(MOMENT, "$1 $2 UTC");
    const parts = Array.isArray(value)
      ? value.map((each) => describe("", each))
      : Object.entries(value).map(([key, each]) => `${key.replaceAll("_", " ")} ${describe(key, each)}`);
    if (!parts.length) return "none";
    return Array.isArray(value) ? parts.join(", ") : `(${parts.join(", ")})`;
  }
  return Object.entries(details ?? {}).map(([name, value]) => [
    words(name).replace(/\burl\b/i, "URL"),
    describe(name, value),
  ]);
}
