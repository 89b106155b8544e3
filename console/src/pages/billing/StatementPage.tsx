import { graphql } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { useUid } from "../../shell/routing";
import { month } from "../../ui/format";
import { Loaded } from "../../ui/Loaded";
import { Page, Section } from "../../ui/Page";
import { Snippet } from "../../ui/Snippet";
import { Bill, BILL } from "./Bill";
import { statementFile } from "./Statements";
import { utc } from "./wording";

const STATEMENT = graphql(
  `
    query Statement($uid: ID!) {
      statement(uid: $uid) {
        uid
        month
        closedAt
        sha256
        workspace {
          name
        }
        bill {
          ...BillParts
        }
      }
    }
  `,
  [BILL],
);

export function StatementPage() {
  const read = useRead(STATEMENT, { uid: useUid() });
  const shown = read.data?.statement;
  return (
    <Page
      title={shown ? `Statement for ${month(shown.month)}` : "Statement"}
      about={shown && `${shown.workspace.name} · Closed on ${utc(shown.closedAt)}. It never changes.`}
      actions={
        shown && (
          <>
            <a className="button" href={statementFile(shown.uid, "json")} download>
              Download JSON
            </a>
            <a className="button primary" href={statementFile(shown.uid, "pdf")} download>
              Download PDF
            </a>
          </>
        )
      }
    >
      <Loaded read={read}>
        {({ statement }) => (
          <>
            <Bill bill={statement.bill} isOpen={false} />
            <Section
              title="Verify it"
              about="The statement's hash is the SHA-256 of its JSON file. The command checks that and works every amount out again, with no server."
            >
              <Snippet label="SHA-256" text={statement.sha256} />
              <Snippet
                label="Run this where you saved the JSON"
                text={`duetmachines statements verify statement-${statement.month}-${statement.uid}.json --sha256 ${statement.sha256}`}
              />
            </Section>
          </>
        )}
      </Loaded>
    </Page>
  );
}
