import { Badge, Status } from "../../ui/Status";

/** A signal's answer is neither good nor bad, so it has no tone. */
export function Answer({ holds, isSignal }: { holds: boolean | null; isSignal?: boolean }) {
  if (holds === null) return <Status value="NO_VERDICT" />;
  return isSignal ? <Badge>{holds ? "Yes" : "No"}</Badge> : <Status value={holds ? "PASS" : "FAIL"} />;
}
