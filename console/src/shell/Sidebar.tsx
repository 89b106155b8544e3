import { useState } from "react";
import { Link, useLocation } from "wouter";
import { graphql } from "../api/graphql";
import { usePages } from "../api/reading";
import { paths } from "../paths";
import { Select } from "../ui/fields";
import logo from "./logo.svg";
import { SignedInAs, WorkspaceSwitch } from "./Membership";
import { applyTheme, chosenTheme } from "./theme";
import { useViewer } from "./viewer";

const AGENTS = graphql(`
  query SidebarAgents($after: String) {
    agents(after: $after) {
      nodes {
        uid
        name
      }
      pageInfo {
        hasNextPage
        endCursor
      }
    }
  }
`);

export function Sidebar() {
  const viewer = useViewer();
  const [location] = useLocation();
  // On a narrow screen the menu is open for one address, so following a link closes it.
  const [openAt, setOpenAt] = useState<string | null>(null);
  const agents = usePages(AGENTS, {}, (result) => result.agents);
  const isOpen = openAt === location;

  const link = (name: string, path: string, within = path) => {
    const isCurrent = location === within || location.startsWith(`${within}/`);
    return (
      <Link key={path} href={path} aria-current={isCurrent ? "page" : undefined}>
        {name}
      </Link>
    );
  };

  return (
    <header className="sidebar" data-open={isOpen}>
      <div className="brand">
        <Link href={paths.home}>
          <img src={logo} alt="" width={24} height={24} /> Duet
        </Link>
        <button type="button" aria-expanded={isOpen} onClick={() => setOpenAt(isOpen ? null : location)}>
          Menu
        </button>
      </div>
      <WorkspaceSwitch />
      <nav aria-label="Workspace">
        {link("Home", paths.home)}
        {link("Savings", paths.savings)}
        {link("Alerts", paths.alerts)}
        <p className="group">Agents</p>
        {agents.data?.map((agent) => link(agent.name, paths.models(agent.uid), `/agents/${agent.uid}`))}
        {agents.more && (
          <button type="button" className="quiet" onClick={agents.more}>
            More agents
          </button>
        )}
        {link("+ New agent", paths.newAgent)}
        <p className="group">Manage</p>
        {link("Settings", paths.members, "/settings")}
        {viewer.isOperator && link("Operator", paths.catalog, "/operator")}
      </nav>
      <div className="foot stack">
        <Select
          label="Theme"
          defaultValue={chosenTheme()}
          choices={[
            ["", "System"],
            ["light", "Light"],
            ["dark", "Dark"],
          ]}
          onChange={(event) => applyTheme(event.target.value)}
        />
        <SignedInAs />
      </div>
    </header>
  );
}
