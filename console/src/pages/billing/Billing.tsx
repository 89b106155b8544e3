import { useRead } from "../../api/reading";
import { useMay } from "../../shell/viewer";
import { day } from "../../ui/format";
import { Loaded } from "../../ui/Loaded";
import { Page, Section } from "../../ui/Page";
import { Allowances } from "./Allowances";
import { Jobs } from "./Jobs";
import { MonthBill } from "./MonthBill";
import { PlanCard, STANDING, waiting } from "./Plan";
import { RequestPlan, WaitingRequest } from "./PlanRequest";
import { Statements } from "./Statements";

export function Billing() {
  const read = useRead(STANDING, {}, { every: 10_000 });
  const latest = read.data?.planRequest;
  const request = waiting(latest);
  const who = useMay("ADMIN") ? "" : " To get more, ask an owner or an admin to request another plan here.";
  return (
    <Page
      title="Usage and billing"
      about={`What your plan allows, what is left of it, and what is due.${who}`}
      actions={read.data && <RequestPlan plan={read.data.plan} request={request} />}
    >
      {request && <WaitingRequest request={request} />}
      <Allowances />
      <Section
        title="Plan"
        about={
          latest?.planUid &&
          latest.endedAt &&
          `The operator answered your latest request on ${day(latest.endedAt)}.`
        }
      >
        <Loaded read={read}>{({ plan }) => <PlanCard plan={plan} />}</Loaded>
      </Section>
      <MonthBill />
      <Statements />
      <Jobs />
    </Page>
  );
}
