import { useEffect, useState, type ReactNode } from "react";
import { cache } from "../api/client";
import { useRead } from "../api/reading";
import { refusalOf } from "../api/refusals";
import { paths } from "../paths";
import { Loaded } from "../ui/Loaded";
import { Routes } from "./Routes";
import { Shell } from "./Shell";
import { Doorway, Invitation, SignIn } from "./SignIn";
import { VIEWER, ViewerContext, type Viewer } from "./viewer";

const isSignedOut = (error: unknown) => refusalOf(error).code === "UNAUTHENTICATED";

export function App() {
  if (location.pathname === paths.invitation) return <Invitation />;
  return location.pathname === paths.signIn ? <SignIn /> : <Console />;
}

function Console() {
  const read = useRead(VIEWER, {}, { isShell: true });
  const [hasEnded, setEnded] = useState(false);

  // Whichever reading first finds the session gone ends it for the page.
  useEffect(
    () => cache.getQueryCache().subscribe(({ query }) => isSignedOut(query.state.error) && setEnded(true)),
    [],
  );

  if (hasEnded) return <SignIn />;
  if (read.data) {
    return (
      <SignedIn viewer={read.data.viewer}>
        <Routes />
      </SignedIn>
    );
  }
  return (
    read.error && (
      <Doorway title="Duet">
        <Loaded read={read}>{() => null}</Loaded>
      </Doorway>
    )
  );
}

function SignedIn({ viewer, children }: { viewer: Viewer; children: ReactNode }) {
  const [first] = useState(viewer.memberUid);
  // A sign-in link that was followed in another tab has replaced the cookie.
  useEffect(() => {
    if (viewer.memberUid !== first) location.reload();
  }, [viewer.memberUid, first]);
  return (
    <ViewerContext value={viewer}>
      <Shell>{children}</Shell>
    </ViewerContext>
  );
}
