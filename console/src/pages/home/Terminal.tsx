import { act } from "../../api/client";
import { graphql } from "../../api/graphql";
import { useMay } from "../../shell/viewer";
import { ActionButton } from "../../ui/actions";
import { useTell } from "../../ui/Dialog";
import { Secret, Snippet } from "../../ui/Snippet";
import { environment } from "./snippets";

const CREATE = graphql(`
  mutation CreateTerminalKey {
    createApiKey(name: "Terminal", role: MEMBER) {
      ... on NewApiKey {
        secret
      }
    }
  }
`);

/** What a shell needs before any of the other snippets will run in it. */
export function Terminal() {
  const tell = useTell();
  const isAdmin = useMay("ADMIN");
  async function create() {
    const { secret } = await act(CREATE, {});
    tell("Your terminal's key", <Secret label="Paste this in your shell" text={environment(secret)} />);
  }
  return (
    <>
      <div className="row spread">
        <p>
          In a terminal, <code>duetmachines</code> needs this server's address and an API key.
          {!isAdmin && " Ask an owner or an admin for one."}
        </p>
        <ActionButton label="Create a key" needs="ADMIN" onClick={create} />
      </div>
      {!isAdmin && <Snippet label="Once, in your shell" text={environment("your-key")} />}
    </>
  );
}
