import "./access.css";
import type { VNode } from "preact";
import { capitalised } from "../format.ts";
import { hrefTo, type Place } from "../location.ts";
import { useSession } from "../session.ts";
import { Page, Tabs } from "../ui/page.tsx";
import { Approvals } from "./approvals.tsx";
import { Audit } from "./audit.tsx";
import { Explain } from "./explain.tsx";
import { Usage } from "./usage.tsx";

const VIEWS = [
  { name: "explain", View: Explain },
  { name: "approvals", View: Approvals },
  { name: "audit", View: Audit },
  { name: "usage", View: Usage },
] as const;

export function Access({ path: [name], query }: Place): VNode {
  const { me } = useSession();
  const { View } = VIEWS.find((view) => view.name === name) ?? VIEWS[0];
  const tabs = VIEWS.filter((view) => me.admin || view.name !== "usage").map((view) => ({
    title: capitalised(view.name),
    href: hrefTo(["access", view.name]),
    current: view.View === View,
  }));
  return (
    <Page title="Access" lead="Who may do what, what waits for approval, and what was done.">
      <Tabs label="Access" tabs={tabs} />
      <View query={query} />
    </Page>
  );
}
