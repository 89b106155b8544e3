import { Link } from "wouter";
import { graphql } from "../api/graphql";
import { paths } from "../paths";
import { ActionButton, FormDialog } from "../ui/actions";
import { Select } from "../ui/fields";
import { words } from "../ui/format";
import { changeSession, useAccount } from "./session";
import { useViewer } from "./viewer";

const SWITCH = graphql(`
  mutation SwitchWorkspace($uid: ID!) {
    switchWorkspace(uid: $uid) {
      __typename
    }
  }
`);
const SIGN_OUT = graphql(`
  mutation SignOut {
    signOut {
      __typename
    }
  }
`);

export function WorkspaceSwitch() {
  const { workspace } = useViewer();
  const others = useAccount().data?.account.workspaces.filter(({ uid }) => uid !== workspace.uid) ?? [];
  return (
    <div className="workspace row spread">
      <span className="strong">{workspace.name}</span>
      {others.length > 0 && (
        <FormDialog
          label="Switch"
          title="Switch workspace"
          look="quiet"
          onSubmit={(values) => changeSession(SWITCH, { uid: values.text("uid") }, paths.home)}
        >
          <Select label="Workspace" name="uid" choices={others.map(({ uid, name }) => [uid, name])} />
        </FormDialog>
      )}
    </div>
  );
}

export function SignedInAs() {
  const { email, role } = useViewer();
  const account = useAccount().data?.account;
  return (
    <div className="stack tight">
      <small>
        {email} ({words(role).toLowerCase()})
      </small>
      {account?.maySetPassword && !account.hasPassword && <Link href={paths.account}>Choose a password</Link>}
      <ActionButton label="Sign out" onClick={() => changeSession(SIGN_OUT, {}, paths.home)} />
    </div>
  );
}
