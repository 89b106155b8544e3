import type { ReactNode } from "react";
import { paths } from "../../paths";
import { useAgent } from "../../shell/AgentFrame";
import { Page, Tabs } from "../../ui/Page";

const TABS = ["Catalog", "Checks", "Releases", "Switches", "Savings"] as const;

export function modelsTab(agent: string, tab: (typeof TABS)[number]): string {
  return `${paths.models(agent)}/${tab.toLowerCase()}`;
}

export function ModelsPage({ children }: { children: ReactNode }) {
  const { uid } = useAgent();
  const others = TABS.map((tab): [string, string] => [tab, modelsTab(uid, tab)]);
  return (
    <Page
      title="Models"
      actions={<Tabs small label="Models" tabs={[["Overview", paths.models(uid)], ...others]} />}
    >
      {children}
    </Page>
  );
}
