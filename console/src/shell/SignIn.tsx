import type { ReactNode } from "react";
import { graphql } from "../api/graphql";
import { Refused, refusalOf } from "../api/refusals";
import { paths } from "../paths";
import { Input } from "../ui/fields";
import { Form } from "../ui/Form";
import { Notice } from "../ui/Notice";
import logo from "./logo.svg";
import { changeSession } from "./session";

const SIGN_IN = graphql(`
  mutation SignIn($email: String!, $password: String!) {
    signIn(email: $email, password: $password) {
      __typename
    }
  }
`);
const ACCEPT = graphql(`
  mutation AcceptSignInLink($token: String!) {
    acceptSignInLink(token: $token) {
      __typename
    }
  }
`);

const SPENT = {
  code: "UNAUTHENTICATED",
  message: "This sign-in link is no longer valid.",
  remedy: "A link works once, for 7 days. Ask an admin for another.",
};

export function Doorway({ title, children }: { title: string; children: ReactNode }) {
  return (
    <main className="doorway stack">
      <title>{`${title} · Duet`}</title>
      <img src={logo} alt="" width={40} height={40} />
      <h1>{title}</h1>
      {children}
    </main>
  );
}

/** It is shown in place of any page, which then opens. */
export function SignIn() {
  // The server sends a link that works on to Home, so only one that does not stays at this address.
  const isAtLink = location.pathname === paths.signIn;
  const then = isAtLink ? paths.home : location.pathname + location.search;
  return (
    <Doorway title="Sign in to Duet">
      {isAtLink && location.search && (
        <Notice tone="warn">
          {SPENT.message} {SPENT.remedy}
        </Notice>
      )}
      <Form
        submit="Sign in"
        onSubmit={(values) =>
          changeSession(SIGN_IN, { email: values.text("email"), password: values.raw("password") }, then)
        }
      >
        <Input
          label="Email"
          name="email"
          inputMode="email"
          autoCapitalize="none"
          autoComplete="username"
          required
        />
        <Input label="Password" name="password" type="password" autoComplete="current-password" required />
      </Form>
      <small>
        No password? Ask an admin for a sign-in link. If you run this server,{" "}
        <code>duetmachines sign-in</code> prints one.
      </small>
    </Doorway>
  );
}

export function Invitation() {
  async function accept() {
    try {
      await changeSession(ACCEPT, { token: location.hash.slice(1) }, paths.account);
    } catch (error) {
      throw refusalOf(error).code === SPENT.code ? new Refused(SPENT) : error;
    }
  }
  return (
    <Doorway title="You are invited to Duet">
      <p>This link signs you in once. You can then choose a password.</p>
      <Form submit="Accept and sign in" onSubmit={accept} />
    </Doorway>
  );
}
