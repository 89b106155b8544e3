import { Link } from "wouter";
import { act } from "../../api/client";
import { graphql, type ResultOf } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { useMay } from "../../shell/viewer";
import { ActionButton, FormDialog } from "../../ui/actions";
import { Input } from "../../ui/fields";
import { Facts } from "../../ui/Figures";
import { count, plural } from "../../ui/format";
import { Loaded } from "../../ui/Loaded";
import { Notice, PlanRequestLink, Prose } from "../../ui/Notice";
import { Section } from "../../ui/Page";
import { Badge } from "../../ui/Status";
import { Time } from "../../ui/Time";

const WATCH = graphql(`
  query ReleaseWatch($agent: String!) {
    releaseWatch(agent: $agent) {
      isOn
      startedAt
      monthlyChecks
      checksThisMonth
      outlook {
        reserves
        refusal {
          code
          message
          remedy
        }
      }
    }
  }
`);
const SET = graphql(`
  mutation SetReleaseWatch($agent: String!, $isOn: Boolean!, $monthlyChecks: Int) {
    setReleaseWatch(agent: $agent, isOn: $isOn, monthlyChecks: $monthlyChecks) {
      __typename
    }
  }
`);

type State = ResultOf<typeof WATCH>["releaseWatch"];

export function Watch() {
  const agent = useAgent().uid;
  const read = useRead(WATCH, { agent });
  return (
    <Section
      title="Watch new releases"
      about={
        <>
          While it is on, the agent is checked once on each model that joins the catalog. Verdicts go to your{" "}
          <Link href={paths.channels}>alert channels</Link>.
          {!useMay("ADMIN") && " Owners and admins turn it on and off."}
        </>
      }
      actions={read.data && <Controls agent={agent} watch={read.data.releaseWatch} />}
    >
      <Loaded read={read}>{({ releaseWatch }) => <Standing watch={releaseWatch} />}</Loaded>
    </Section>
  );
}

function Standing({ watch }: { watch: State }) {
  const { isOn, monthlyChecks, checksThisMonth } = watch;
  const { reserves, refusal } = watch.outlook;
  return (
    <>
      <div className="card">
        <Facts
          of={{
            Watch: <Badge tone={isOn ? "good" : "plain"}>{isOn ? "On" : "Off"}</Badge>,
            Since: isOn && <Time at={watch.startedAt} />,
            Budget: `${count(checksThisMonth)} of ${plural(monthlyChecks, "check")} used this month`,
            "Each check reserves":
              reserves !== null &&
              `${plural(reserves, "simulated conversation")}, so at most ${count(reserves * monthlyChecks)} a month`,
          }}
        />
      </div>
      {isOn && (refusal || checksThisMonth >= monthlyChecks) && (
        <Notice tone="warn">
          <p>
            <span className="strong">A release today would not be checked.</span>{" "}
            {refusal ? (
              <Prose text={`${refusal.message} ${refusal.remedy}`} />
            ) : (
              "This month's budget is spent."
            )}{" "}
            {refusal?.code === "ALLOWANCE_EXCEEDED" && <PlanRequestLink />}
          </p>
        </Notice>
      )}
    </>
  );
}

function Controls({ agent, watch }: { agent: string; watch: State }) {
  const { reserves } = watch.outlook;
  return (
    <>
      <FormDialog
        label={watch.isOn ? "Change the budget" : "Turn on"}
        title="Watch new releases"
        submit="Save"
        look={watch.isOn ? undefined : "primary"}
        needs="ADMIN"
        onSubmit={(values) => act(SET, { agent, isOn: true, monthlyChecks: values.number("checks") })}
      >
        <Input
          label="Most checks a month"
          hint={
            reserves !== null && `On today's tests, each reserves ${count(reserves)} simulated conversations.`
          }
          name="checks"
          type="number"
          min={1}
          max={1000}
          required
          defaultValue={watch.monthlyChecks}
        />
      </FormDialog>
      {watch.isOn && (
        <ActionButton label="Turn off" needs="ADMIN" onClick={() => act(SET, { agent, isOn: false })} />
      )}
    </>
  );
}
