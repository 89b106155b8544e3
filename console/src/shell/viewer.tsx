import { createContext, use, type ReactNode } from "react";
import { graphql, type ResultOf, type Role } from "../api/graphql";
import { Empty } from "../ui/Loaded";

export const VIEWER = graphql(`
  query Viewer {
    viewer {
      memberUid
      email
      role
      isOperator
      workspace {
        uid
        name
      }
    }
  }
`);

export type Viewer = ResultOf<typeof VIEWER>["viewer"];

export const ROLES: Role[] = ["MEMBER", "ADMIN", "OWNER"];
export const ViewerContext = createContext<Viewer | null>(null);

export function useViewer(): Viewer {
  const viewer = use(ViewerContext);
  if (!viewer) throw new Error("Nobody is signed in.");
  return viewer;
}

/** The server decides. This only keeps controls that it would refuse off the page. */
export function useMay(needs: Role = "MEMBER"): boolean {
  return ROLES.indexOf(useViewer().role) >= ROLES.indexOf(needs);
}

/** In place of a part that the member's role cannot read, it says whom to ask. */
export function ForAdmins({ children }: { children: ReactNode }) {
  if (useMay("ADMIN")) return children;
  return <Empty title="This is for owners and admins">Ask one of them, or ask for the admin role.</Empty>;
}
