import "./playground.css";
import { ChevronRight } from "lucide-preact";
import type { VNode } from "preact";
import type { RunNews } from "../../chat/element.tsx";
import { ScenarioFields, useScenario, WithAgent } from "../access/scenario.tsx";
import { shortId } from "../format.ts";
import { hrefTo, type Place } from "../location.ts";
import { Status } from "../runs/status.tsx";
import { readStored, useStored } from "../stored.ts";
import { Badge } from "../ui/labels.tsx";
import { Card, Page } from "../ui/page.tsx";
import { Chat } from "./chat.tsx";

const RUNS_KEY = "playground-runs";
const RUNS_SHOWN = 6;

export function Playground({ query }: Place): VNode {
  const scenario = useScenario(query);
  const { mode, user } = scenario;
  const [runs = [], setRuns] = useStored<RunNews[]>(RUNS_KEY);

  function note(news: RunNews): void {
    // Several events can come before the next render.
    const others = (readStored<RunNews[]>(RUNS_KEY) ?? []).filter(
      ({ run_id }) => run_id !== news.run_id,
    );
    setRuns([news, ...others].slice(0, RUNS_SHOWN));
  }
  return (
    <Page
      class="playground"
      title="Playground"
      lead="Real runs, with real tools, as the user you choose."
    >
      <div class="beside-scenario">
        <div class="stack">
          <ScenarioFields scenario={scenario} />
          {runs.length > 0 && <RecentRuns runs={runs} />}
        </div>
        <WithAgent scenario={scenario}>
          {(agent) => (
            <Chat
              key={JSON.stringify([agent, mode, user])}
              agent={agent}
              mode={mode}
              user={user}
              onRun={note}
            />
          )}
        </WithAgent>
      </div>
    </Page>
  );
}

function RecentRuns({ runs }: { runs: RunNews[] }): VNode {
  return (
    <Card title="Inspect a run">
      <ul class="recent-runs">
        {runs.map(({ run_id, status }) => (
          <li key={run_id}>
            <a class="row" href={hrefTo(["runs", run_id])}>
              <code>{shortId(run_id)}</code>
              {status === "interrupted" ? (
                <Badge tone="warning">Paused or stopped</Badge>
              ) : (
                <Status status={status} />
              )}
              <ChevronRight />
            </a>
          </li>
        ))}
      </ul>
    </Card>
  );
}
