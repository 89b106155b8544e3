import { useEffect, useRef, type ReactNode } from "react";
import { useLocation } from "wouter";
import { useIsReconnecting } from "../api/socket";
import { Telling } from "../ui/Dialog";
import { Notice } from "../ui/Notice";
import { Fault } from "./Fault";
import { Sidebar } from "./Sidebar";

export function Shell({ children }: { children: ReactNode }) {
  const [location] = useLocation();
  const isReconnecting = useIsReconnecting();
  const main = useRef<HTMLElement>(null);
  const shown = useRef(location);

  // What a browser does by itself when a link loads a new document.
  useEffect(() => {
    if (shown.current === location) return;
    shown.current = location;
    scrollTo(0, 0);
    main.current?.focus({ preventScroll: true });
  }, [location]);

  return (
    <Telling>
      <a className="skip" href="#main">
        Skip to the page
      </a>
      <div className="shell">
        <Sidebar />
        <main id="main" ref={main} tabIndex={-1}>
          <div className="banner" role="status">
            {isReconnecting && <Notice tone="warn">Reconnecting. What you see may be out of date.</Notice>}
          </div>
          <Fault at={location}>{children}</Fault>
        </main>
      </div>
    </Telling>
  );
}
