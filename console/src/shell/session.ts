import { requestGranted } from "../api/client";
import { graphql, type Operation } from "../api/graphql";
import { useRead } from "../api/reading";

const ACCOUNT = graphql(`
  query Account {
    account {
      hasPassword
      gavePassword
      maySetPassword
      workspaces {
        uid
        name
      }
    }
  }
`);

export const useAccount = () => useRead(ACCOUNT, {}, { isShell: true });

const otherTabs = new BroadcastChannel("duet-session");
// All tabs share one cookie, so one that went on showing the last workspace would act on the new one.
otherTabs.addEventListener("message", () => location.reload());

/** Loads `then` afresh afterwards, so that nothing read or subscribed to under the last session is left. */
export async function changeSession<Result, Variables>(
  mutation: Operation<Result, Variables>,
  variables: NoInfer<Variables>,
  then: string,
): Promise<void> {
  await requestGranted(mutation, variables);
  otherTabs.postMessage("changed");
  if (then === location.pathname + location.search) location.reload();
  else location.replace(then);
}
