import { Link } from "wouter";
import { graphql, type ResultOf } from "../../api/graphql";
import { paths } from "../../paths";
import { duration, plural } from "../../ui/format";
import { Status } from "../../ui/Status";
import { Table } from "../../ui/Table";
import { Time } from "../../ui/Time";

export const DELIVERY = graphql(`
  fragment DeliveryParts on AlertDelivery {
    uid
    createdAt
    alert {
      uid
      title
    }
    status
    error
    nextAttemptAt
    recipient
    channel {
      name
      removedAt
    }
    attempts {
      at
      durationMs
      error
    }
  }
`);

type Delivery = ResultOf<typeof DELIVERY>;

/** The first column names whichever of the two differs from row to row. */
export function Deliveries({ rows, of }: { rows: Delivery[]; of: "alert" | "channel" }) {
  return (
    <Table
      label="Deliveries"
      rows={rows}
      rowKey={(delivery) => delivery.uid}
      columns={[
        of === "channel" && {
          head: "Alert",
          cell: ({ alert, recipient }) => (
            <>
              <Link className="said" href={paths.alert(alert.uid)}>
                {alert.title}
              </Link>{" "}
              {recipient && <small>to {recipient}</small>}
            </>
          ),
        },
        of === "alert" && {
          head: "To",
          cell: ({ channel, recipient }) => (
            <>
              <span className="strong">{channel.name}</span> {channel.removedAt && "(removed)"} {recipient}
            </>
          ),
        },
        { head: "Queued", cell: (delivery) => <Time at={delivery.createdAt} /> },
        {
          head: "Status",
          cell: ({ status, error, nextAttemptAt }) => (
            <div className="stack tight">
              <div>
                <Status value={status} />
              </div>
              {error && <small>{error}</small>}
              {error && nextAttemptAt && (
                <small>
                  Next attempt: <Time at={nextAttemptAt} />
                </small>
              )}
            </div>
          ),
        },
        { head: "Attempts", cell: (delivery) => <Attempts attempts={delivery.attempts} /> },
      ]}
    />
  );
}

function Attempts({ attempts }: Pick<Delivery, "attempts">) {
  if (!attempts.length) return "None";
  return (
    <details>
      <summary className="nowrap">{plural(attempts.length, "attempt")}</summary>
      <ol>
        {attempts.map(({ at, durationMs, error }, number) => (
          <li key={number}>
            <Time at={at} />, {duration(durationMs)}: {error ?? "Accepted."}
          </li>
        ))}
      </ol>
    </details>
  );
}
