import { Link } from "wouter";
import { graphql } from "../../api/graphql";
import { usePages, useRead } from "../../api/reading";
import { paths } from "../../paths";
import { useUid } from "../../shell/routing";
import { Facts } from "../../ui/Figures";
import { Empty, Loaded, Paged } from "../../ui/Loaded";
import { Prose } from "../../ui/Notice";
import { Page, Section } from "../../ui/Page";
import { Status } from "../../ui/Status";
import { Time } from "../../ui/Time";
import { Deliveries, DELIVERY } from "./Deliveries";
import { kindName } from "./kinds";
import { ALERT, SendAgain, SubjectLink } from "./subjects";

const ONE = graphql(
  `
    query AlertPage($uid: ID!) {
      alert(uid: $uid) {
        ...AlertParts
        text
        facts {
          name
          value
        }
      }
    }
  `,
  [ALERT],
);
const DELIVERIES = graphql(
  `
    query AlertDeliveries($uid: ID!, $after: String) {
      alert(uid: $uid) {
        deliveries(after: $after) {
          nodes {
            ...DeliveryParts
          }
          pageInfo {
            hasNextPage
            endCursor
          }
        }
      }
    }
  `,
  [DELIVERY],
);

const LIVE = { every: 3000 };

export function AlertPage() {
  const uid = useUid();
  const read = useRead(ONE, { uid }, LIVE);
  const deliveries = usePages(DELIVERIES, { uid }, (result) => result.alert.deliveries, LIVE);
  const shown = read.data?.alert;
  return (
    <Page
      title={shown?.title ?? "Alert"}
      about={
        shown && (
          <>
            <Link href={paths.alerts}>Alerts</Link> · {kindName(shown.kind)} · <Time at={shown.createdAt} />
          </>
        )
      }
      actions={shown && <SubjectLink alert={shown} look="primary" />}
    >
      <Loaded read={read}>
        {({ alert }) => (
          <>
            <div className="card stack">
              <p className="said">
                <Prose text={alert.text} />
              </p>
              <Facts of={Object.fromEntries(alert.facts.map(({ name, value }) => [name, value]))} />
            </div>
            <Section
              title="Delivery"
              about={
                <>
                  <Status value={alert.status} /> {alert.notDeliveredReason}
                </>
              }
              actions={<SendAgain alert={alert} />}
            >
              <Paged
                pages={deliveries}
                empty={
                  <Empty title="It has gone nowhere">
                    <p>
                      <Link href={paths.channels}>Set up a channel</Link>, and then send it again.
                    </p>
                  </Empty>
                }
              >
                {(rows) => (
                  <>
                    <Deliveries rows={rows} of="alert" />
                    {alert.kind !== "TEST" && (
                      <small>Sending again goes only to the destinations that have not got it.</small>
                    )}
                  </>
                )}
              </Paged>
            </Section>
          </>
        )}
      </Loaded>
    </Page>
  );
}
