import { Link } from "wouter";
import { graphql, type ResultOf } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { paths } from "../../paths";
import { plural } from "../../ui/format";
import { Loaded } from "../../ui/Loaded";
import { Notice, Prose } from "../../ui/Notice";
import { Section } from "../../ui/Page";
import { Badge, Status } from "../../ui/Status";
import { Table } from "../../ui/Table";
import { Time } from "../../ui/Time";
import { exactP, RATE, rateColumns, type Rate, type Summary } from "./parts";

const GUARD = graphql(
  `
    query SwitchGuard($uid: ID!) {
      switch(uid: $uid) {
        guard {
          days
          endsAt
          threshold
          rates {
            ...RateChangeParts
          }
          alert {
            title
            createdAt
            status
            notDeliveredReason
          }
        }
      }
    }
  `,
  [RATE],
);

type Alert = NonNullable<ResultOf<typeof GUARD>["switch"]["guard"]["alert"]>;

export function Guard({ made }: { made: Summary }) {
  return (
    <Section title="Outcome guard" about="Conversations since the switch, against those before it.">
      <Loaded read={useRead(GUARD, { uid: made.uid }, { every: 30_000 })}>
        {({ switch: { guard } }) => (
          <>
            {guard.alert && <Alerted alert={guard.alert} isLive={made.status === "LIVE"} />}
            <Table
              label="The guard's rates"
              rows={guard.rates}
              rowKey={(_, at) => at}
              columns={[
                { head: "Rate", cell: (rate) => rate.name },
                ...rateColumns((rate: Rate) => rate),
                { head: "Finding", cell: (rate) => <Finding rate={rate} /> },
              ]}
            />
            <small>
              {!guard.alert && "No alert has been raised. "}
              The guard covers {plural(guard.days, "day")}, to <Time at={guard.endsAt} />. It looks many
              times, so a loss is significant only below p = {exactP(guard.threshold)}. Savings test only
              once, and so may subtract a loss that raises no alert. Before and after is not a controlled
              trial: other things change too.
            </small>
          </>
        )}
      </Loaded>
    </Section>
  );
}

function Finding({ rate }: { rate: Rate }) {
  if (rate.whyNotCompared) return <span className="muted">{rate.whyNotCompared}</span>;
  if (rate.isSignificant) return <Badge tone="bad">Significantly worse</Badge>;
  return <Badge>{rate.isWorse ? "Worse, but not significantly" : "No loss seen"}</Badge>;
}

function Alerted({ alert, isLive }: { alert: Alert; isLive: boolean }) {
  return (
    <Notice tone="bad">
      <p className="strong">{alert.title}</p>
      <p>
        Alert of <Time at={alert.createdAt} />: <Status value={alert.status} />
      </p>
      {alert.status === "NOT_DELIVERED" && (
        <p>
          <Prose text={alert.notDeliveredReason ?? ""} />{" "}
          {isLive && (
            <>
              It is sent to <Link href={paths.channels}>an alert channel</Link> that you add while this switch
              is live.
            </>
          )}
        </p>
      )}
    </Notice>
  );
}
