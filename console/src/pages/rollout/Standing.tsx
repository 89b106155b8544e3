import { useState } from "react";
import { Link, useLocation } from "wouter";
import { act } from "../../api/client";
import { graphql } from "../../api/graphql";
import { JobPreview, PREVIEW } from "../../jobs/Takes";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { FormDialog } from "../../ui/actions";
import { Checkbox } from "../../ui/fields";
import { plural } from "../../ui/format";
import { Prose } from "../../ui/Notice";
import { Section } from "../../ui/Page";
import { Status } from "../../ui/Status";
import type { RolloutStatus } from "./status";

const OWN_PREVIEW = graphql(
  `
    query OwnCheckPreview($agent: String!, $decisive: DecisiveInput) {
      ownCheckPreview(agent: $agent, decisive: $decisive) {
        ...PreviewParts
      }
    }
  `,
  [PREVIEW],
);
const START = graphql(`
  mutation StartOwnCheck($agent: String!, $decisive: DecisiveInput) {
    startOwnCheck(agent: $agent, decisive: $decisive) {
      ... on Check {
        uid
      }
    }
  }
`);

export function Standing({ status: { standing, candidateModel } }: { status: RolloutStatus }) {
  const agent = useAgent();
  const [, navigate] = useLocation();
  if (!standing) return null;
  const canBeChecked = agent.kind !== "ENDPOINT";
  return (
    <Section
      title="Standing"
      about="To serve customers, a candidate needs a passing check or an owner's override."
      actions={
        canBeChecked && (
          <FormDialog
            label="Check the candidate"
            title={`Check ${candidateModel}`}
            submit="Start the check"
            needs="ADMIN"
            onSubmit={async (values) => {
              const check = await act(START, {
                agent: agent.uid,
                decisive: values.checked("decisive") ? {} : null,
              });
              navigate(paths.check(check.uid));
            }}
          >
            <OwnCheck />
          </FormDialog>
        )
      }
    >
      <div className="card stack tight">
        <p>
          <Status value={standing.status} /> <Prose text={standing.reason} />
        </p>
        {standing.fix && (
          <p className="muted">
            <Prose text={standing.fix} />
          </p>
        )}
        <div className="row standing-links">
          {standing.checkUid && <Link href={paths.check(standing.checkUid)}>See the check</Link>}
          {standing.fix && canBeChecked && (
            <>
              {!agent.liveConfiguration && (
                <Link href={paths.configurations(agent.uid)}>Adopt a configuration</Link>
              )}
              <Link href={paths.tests(agent.uid)}>Build or rebuild tests</Link>
              <Link href={paths.models(agent.uid)}>Open Models</Link>
            </>
          )}
        </div>
      </div>
    </Section>
  );
}

function OwnCheck() {
  const [isDecisive, setDecisive] = useState(false);
  return (
    <>
      <p>
        The agent's tests are replayed on the live model and on the candidate. Your own candidate is called
        with its own key, so its provider bills those calls.
      </p>
      <Checkbox
        label="Make it decisive"
        name="decisive"
        hint="Many more replays, to settle flaky tests to within a margin."
        onChange={(event) => setDecisive(event.target.checked)}
      />
      <JobPreview query={OWN_PREVIEW} variables={{ agent: useAgent().uid, decisive: isDecisive ? {} : null }}>
        {({ testCount, marginPoints, leftOut }) => (
          <p>
            It replays {plural(testCount, "test")}
            {marginPoints !== null && `, with a ${marginPoints}-point margin`}.{" "}
            {leftOut.length > 0 && `Left out until rebuilt: ${leftOut.map((test) => test.name).join(", ")}.`}
          </p>
        )}
      </JobPreview>
    </>
  );
}
