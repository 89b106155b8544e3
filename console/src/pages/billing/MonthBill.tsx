import { Link } from "wouter";
import { graphql } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { paths } from "../../paths";
import { useAddressState } from "../../ui/address";
import { Select } from "../../ui/fields";
import { month } from "../../ui/format";
import { Empty, Loaded } from "../../ui/Loaded";
import { Section } from "../../ui/Page";
import { Badge } from "../../ui/Status";
import { Bill, BILL } from "./Bill";
import { utc } from "./wording";

const THIS_MONTH = graphql(`
  query ThisMonth {
    usage {
      month
    }
  }
`);
const MONTH = graphql(
  `
    query MonthBill($month: String, $workspace: ID) {
      billing(month: $month, workspace: $workspace) {
        month
        closesAt
        statement {
          uid
        }
        bill {
          ...BillParts
        }
      }
    }
  `,
  [BILL],
);

/** The last twelve, and the one in view, which an address can name from further back. */
function monthsToOffer(latest: string, viewed = latest): string[] {
  const year = Array.from({ length: 12 }, (_, back) => {
    const first = new Date(`${latest}-01T00:00Z`);
    first.setUTCMonth(first.getUTCMonth() - back);
    return first.toISOString().slice(0, 7);
  });
  return [...new Set([...year, viewed])];
}

export function MonthBill({ workspace }: { workspace?: string }) {
  const [chosen, choose] = useAddressState("month");
  const present = useRead(THIS_MONTH, {}).data?.usage.month;
  const read = useRead(MONTH, { month: chosen || null, workspace }, { every: 10_000 });
  return (
    <Section
      title="Inference bill"
      about="For answers served by the operator's models. A workspace's own candidates are never billed here."
      actions={
        present && (
          <Select
            label="Month"
            value={chosen || present}
            onChange={({ target }) => choose(target.value === present ? "" : target.value)}
            choices={monthsToOffer(present, read.data?.billing.month).map((each) => [each, month(each)])}
          />
        )
      }
    >
      <Loaded read={read}>
        {({ billing: { bill, statement, ...shown } }) =>
          bill ? (
            <>
              {statement ? (
                <p>
                  <Badge>Closed</Badge>{" "}
                  <Link href={paths.statement(statement.uid)}>
                    See the statement for {month(shown.month)}
                  </Link>
                </p>
              ) : (
                <p>
                  <Badge tone="busy">Open</Badge> {month(shown.month)} can still change. It is due to close
                  into a statement on {utc(shown.closesAt)}.
                </p>
              )}
              <Bill bill={bill} isOpen={!statement} />
            </>
          ) : (
            <Empty title={`No bill for ${month(shown.month)}`}>
              Only a plan with inference billing has one.
            </Empty>
          )
        }
      </Loaded>
    </Section>
  );
}
