import { useState } from "react";
import { Link } from "wouter";
import { act } from "../../api/client";
import { graphql } from "../../api/graphql";
import { invalid } from "../../api/refusals";
import { paths } from "../../paths";
import { useAccount } from "../../shell/session";
import { useViewer } from "../../shell/viewer";
import { Input } from "../../ui/fields";
import { Facts } from "../../ui/Figures";
import { Form } from "../../ui/Form";
import { words } from "../../ui/format";
import { Empty, Loaded } from "../../ui/Loaded";
import { Notice } from "../../ui/Notice";
import { Page, Section } from "../../ui/Page";
import type { Values } from "../../ui/values";

const SET_PASSWORD = graphql(`
  mutation SetPassword($password: String!, $current: String) {
    setPassword(password: $password, current: $current) {
      __typename
    }
  }
`);

export function Account() {
  const { email, role, workspace } = useViewer();
  return (
    <Page title="Your account">
      <Facts of={{ Email: email, Workspace: workspace.name, Role: words(role) }} />
      <Section title="Password">
        <Loaded read={useAccount()}>
          {({ account }) =>
            account.maySetPassword ? (
              <Password needsCurrent={account.gavePassword} />
            ) : (
              <Empty title="This browser has fewer rights than your member does">
                To set a password, follow a sign-in link that was made with all of those rights.
              </Empty>
            )
          }
        </Loaded>
      </Section>
    </Page>
  );
}

function Password({ needsCurrent }: { needsCurrent: boolean }) {
  const { email } = useViewer();
  const [isSaved, setSaved] = useState(false);

  async function save(values: Values) {
    const password = values.raw("password");
    if (password !== values.raw("again"))
      throw invalid("The two passwords differ.", "Type the same one twice.");
    await act(SET_PASSWORD, { password, current: needsCurrent ? values.raw("current") : null });
    setSaved(true);
  }

  if (isSaved) {
    return (
      <Notice tone="good">
        <p>
          Your password is saved, and any other browser is signed out.{" "}
          <Link href={paths.home}>Go to Home</Link>
        </p>
      </Notice>
    );
  }
  return (
    <Form submit="Save password" onSubmit={save}>
      {/* It tells a password manager whose password this is. */}
      <input hidden readOnly autoComplete="username" value={email} />
      {needsCurrent && (
        <Input
          label="Current password"
          name="current"
          type="password"
          autoComplete="current-password"
          required
        />
      )}
      <Input
        label="New password"
        name="password"
        type="password"
        autoComplete="new-password"
        minLength={12}
        required
        hint={`At least 12 characters.${needsCurrent ? "" : " If you have one for another workspace here, give that, and you can switch between them."}`}
      />
      <Input label="New password again" name="again" type="password" autoComplete="new-password" required />
    </Form>
  );
}
