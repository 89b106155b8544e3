import type { ComponentType, ReactNode } from "react";
import { Link, Redirect, Route, Switch, useLocation } from "wouter";
import { paths } from "../paths";
import { Empty } from "../ui/Loaded";
import { Page, Tabs } from "../ui/Page";
import { AgentFrame } from "./AgentFrame";
import type { Area } from "./routing";
import { useMay, useViewer } from "./viewer";

const AREAS = Object.values(import.meta.glob<Area>("../pages/*/area.ts", { eager: true, import: "area" }));
const PAGES = AREAS.flatMap((area) => Object.entries(area.pages ?? {}));
const AGENT_PAGES = AREAS.flatMap((area) => Object.entries(area.agentPages ?? {}));

export function Routes() {
  const [location] = useLocation();
  // Keyed by the address, so that nothing typed about one check is left over for the next.
  const route = (pattern: string, Shown: ComponentType) => (
    <Route key={pattern} path={pattern}>
      <Shown key={location} />
    </Route>
  );
  return (
    <Framed location={location}>
      <Switch>
        {PAGES.map(([pattern, page]) => route(pattern, page))}
        <Route path="/agents/:agent">{({ agent }) => <Redirect to={paths.models(agent)} replace />}</Route>
        <Route path="/agents/:agent/*">
          {({ agent }) => (
            <AgentFrame uid={agent}>
              <Switch>
                {AGENT_PAGES.map(([pattern, page]) => route(`/agents/:agent${pattern}`, page))}
                <Route component={NotFound} />
              </Switch>
            </AgentFrame>
          )}
        </Route>
        <Route path="/settings">
          <Redirect to={paths.members} replace />
        </Route>
        <Route path="/operator">
          <Redirect to={paths.catalog} replace />
        </Route>
        <Route component={NotFound} />
      </Switch>
    </Framed>
  );
}

function Framed({ location, children }: { location: string; children: ReactNode }) {
  const { isOperator } = useViewer();
  const isAdmin = useMay("ADMIN");
  const frame = (name: string, tabs: ([string, string] | false)[]) => (
    <>
      <div className="frame">
        <span className="frame-name">{name}</span>
        <Tabs label={name} tabs={tabs.filter((tab) => tab !== false)} />
      </div>
      {children}
    </>
  );
  if (location.startsWith("/settings/")) {
    return frame("Settings", [
      ["Members", paths.members],
      isAdmin && ["API keys", paths.keys],
      ["Connections", paths.connections],
      ["Alert channels", paths.channels],
      ["Privacy", paths.privacy],
      isAdmin && ["Audit log", paths.audit],
      ["Usage and billing", paths.billing],
      ["Your account", paths.account],
    ]);
  }
  if (!location.startsWith("/operator/")) return children;
  if (isOperator) {
    return frame("Operator", [
      ["Catalog", paths.catalog],
      ["Providers", paths.providers],
      ["Trainers", paths.trainers],
      ["Plans and requests", paths.plans],
    ]);
  }
  return (
    <Page title="Operator">
      <Empty title="This is for the operator">Ask whoever hosts this Duet server.</Empty>
    </Page>
  );
}

function NotFound() {
  return (
    <Page title="Not found">
      <Empty title="No page has this address">
        <Link href={paths.home}>Go to Home</Link>
      </Empty>
    </Page>
  );
}
