import { act } from "../../api/client";
import { graphql } from "../../api/graphql";
import { useRead } from "../../api/reading";
import { useViewer } from "../../shell/viewer";
import { FormDialog } from "../../ui/actions";
import { Loaded } from "../../ui/Loaded";
import { Notice } from "../../ui/Notice";
import { Section } from "../../ui/Page";
import { KindBoxes, kindName, type Kind } from "./kinds";

const OPT_INS = graphql(`
  query AlertOptIns {
    alertOptIns {
      kinds
      hasChannel
    }
  }
`);
const SET = graphql(`
  mutation SetAlertOptIns($kinds: [AlertKind!]!) {
    setAlertOptIns(kinds: $kinds) {
      __typename
    }
  }
`);

export function OptIns() {
  const read = useRead(OPT_INS, {});
  const { email } = useViewer();
  return (
    <Section title="Your emails" about={`Each member chooses their own. Yours go to ${email}.`}>
      <Loaded read={read}>
        {({ alertOptIns: { kinds, hasChannel } }) => (
          <>
            <div className="card row spread">
              <p>
                {kinds.length
                  ? `You chose: ${kinds.map(kindName).join(", ")}.`
                  : "You get no alerts by email."}
              </p>
              <FormDialog
                label="Choose your emails"
                submit="Save"
                onSubmit={(values) => act(SET, { kinds: values.all("kinds") as Kind[] })}
              >
                <KindBoxes legend="Email me about" chosen={kinds} />
              </FormDialog>
            </div>
            {!hasChannel && kinds.length > 0 && (
              <Notice tone="warn">
                Nothing is emailed until an owner or an admin has an email channel turned on.
              </Notice>
            )}
          </>
        )}
      </Loaded>
    </Section>
  );
}
