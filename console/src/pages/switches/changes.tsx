import { Link } from "wouter";
import { act } from "../../api/client";
import { graphql } from "../../api/graphql";
import { paths } from "../../paths";
import { ActionButton, FormDialog } from "../../ui/actions";
import { Section } from "../../ui/Page";
import { Snippet } from "../../ui/Snippet";
import { timeOf, When, type Summary } from "./parts";

const REVERT = graphql(`
  mutation RevertSwitch($uid: ID!) {
    revertSwitch(uid: $uid) {
      __typename
    }
  }
`);
const REDATE = graphql(`
  mutation RedateSwitch($uid: ID!, $at: DateTime!) {
    redateSwitch(uid: $uid, at: $at) {
      __typename
    }
  }
`);
const DISMISS = graphql(`
  mutation DismissSwitch($uid: ID!) {
    dismissSwitch(uid: $uid) {
      __typename
    }
  }
`);
const RESTORE = graphql(`
  mutation RestoreSwitch($uid: ID!) {
    restoreSwitch(uid: $uid) {
      __typename
    }
  }
`);

export function Corrections({ made: { uid, origin, status } }: { made: Summary }) {
  if (status === "DISMISSED") {
    return <ActionButton label="Restore" needs="ADMIN" onClick={() => act(RESTORE, { uid })} />;
  }
  return (
    <>
      {(origin === "DETECTED" || origin === "BY_HAND") && (
        <FormDialog
          label="Change the date"
          submit="Save"
          needs="ADMIN"
          onSubmit={(values) => act(REDATE, { uid, at: timeOf(values) })}
        >
          <When hint="Its baseline and its savings move with it." required />
        </FormDialog>
      )}
      <FormDialog
        label="Dismiss"
        title="Dismiss this switch?"
        needs="ADMIN"
        onSubmit={() => act(DISMISS, { uid })}
      >
        <p>It leaves the savings, and the agent's model stays as it is. You can restore it.</p>
      </FormDialog>
    </>
  );
}

interface HowToRevert {
  by: "CONFIGURATION" | "ROLLBACK" | "CODE";
  label: string;
  text: string;
}

export function Revert({ made, how }: { made: Summary; how: HowToRevert }) {
  const { uid, agent, fromModel } = made;
  if (how.by === "CONFIGURATION") {
    return (
      <Section title="Going back" about="Duet never reverts by itself.">
        <div>
          <FormDialog
            label="Revert configuration"
            title={`Go back to ${fromModel}?`}
            isDangerous
            onSubmit={() => act(REVERT, { uid })}
          >
            <p>{agent.name} runs on the configuration that it had before the switch, from now on.</p>
          </FormDialog>
        </div>
      </Section>
    );
  }
  if (how.by === "ROLLBACK") {
    return (
      <Section title="Going back" about="The gateway serves this switch. Rolling back ends it.">
        <div>
          <Link className="button" href={paths.rollout(agent.uid)}>
            Open Rollout
          </Link>
        </div>
      </Section>
    );
  }
  return (
    <Section title="Going back" about="The model is set in your own code, so it is changed back there.">
      <Snippet label={how.label} text={how.text} />
      <div>
        <FormDialog
          label="Mark as reverted"
          title={`Have you gone back to ${fromModel}?`}
          needs="ADMIN"
          onSubmit={() => act(REVERT, { uid })}
        >
          <p>This only records it. The switch ends now, and its savings stop.</p>
        </FormDialog>
      </div>
    </Section>
  );
}
