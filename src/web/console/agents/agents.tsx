import "./agents.css";
import { Bot } from "lucide-preact";
import type { VNode } from "preact";
import { counted } from "../format.ts";
import { hrefOfRecord, type Place } from "../location.ts";
import { type Stored, useRecords } from "../records/catalog.ts";
import { KINDS } from "../records/kinds.ts";
import { NewRecord } from "../records/new-record.tsx";
import { Versions } from "../records/versions.tsx";
import { Page } from "../ui/page.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { AgentPage } from "./agent-page.tsx";
import { leadersFirst } from "./order.ts";

export function Agents({ path: [name] }: Place): VNode {
  const agents = useRecords("agent");
  if (name && agents.value)
    return <AgentPage name={name} agents={agents.value} reload={agents.reload} />;
  return (
    <Page title="Agents" lead={KINDS.agent.about} actions={<NewRecord kind="agent" />}>
      <Loaded from={agents}>
        {(all) =>
          all.length > 0 ? (
            <ul class="agent-cards">
              {leadersFirst(all).map((agent) => (
                <AgentCard key={agent.name} agent={agent} />
              ))}
            </ul>
          ) : (
            <div class="card">
              <Empty icon={Bot} title="No agents yet">
                Save a model under Records, then create an agent that uses it.
              </Empty>
            </div>
          )
        }
      </Loaded>
    </Page>
  );
}

function AgentCard({ agent }: { agent: Stored<"agent"> }): VNode {
  const counts = { subagent: agent.subagents, tool: agent.tools, skill: agent.skills };
  const contents = Object.entries(counts)
    .filter(([, links]) => links.length > 0)
    .map(([noun, links]) => counted(links.length, noun));
  return (
    <li class="card agent-card">
      <div class="row">
        <span class="tile">
          <Bot />
        </span>
        <a class="row-link" href={hrefOfRecord("agent", agent.name)}>
          {agent.name}
        </a>
      </div>
      <p class="muted">{agent.description}</p>
      <div class="row">
        <span class="muted">{contents.join(" · ")}</span>
        <Versions kind="agent" meta={agent.meta} />
      </div>
    </li>
  );
}
