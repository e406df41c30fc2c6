import type { VNode } from "preact";
import { counted } from "../format.ts";
import { useLoad } from "../load.ts";
import type { Query } from "../location.ts";
import { useSession } from "../session.ts";
import { Loaded, Notice } from "../ui/states.tsx";
import { type Scenario, ScenarioFields, useScenario, WithAgent } from "./scenario.tsx";
import { Verdicts } from "./verdicts.tsx";

export function Explain({ query }: { query: Query }): VNode {
  const scenario = useScenario(query);
  return (
    <div class="beside-scenario">
      <ScenarioFields scenario={scenario} />
      <WithAgent scenario={scenario}>
        {(agent) => <Explanation {...scenario} agent={agent} />}
      </WithAgent>
    </div>
  );
}

function Explanation({ agent, mode, user }: Scenario & { agent: string }): VNode {
  const { api, me } = useSession();
  const body = { agent, mode, actor: user };
  const explanation = useLoad(() => api("POST /v1/explain", { body }), [body]);
  const { subject } = user ?? me.actor;
  return (
    <Loaded from={explanation}>
      {({ allowed, denied, resources, verdicts }) => (
        <>
          {allowed ? (
            <Notice tone="success" title={`${subject} may run ${agent}`}>
              The run would reach {counted(resources.length, "resource")}.
            </Notice>
          ) : (
            <Notice tone="danger" title={`${subject} may not run ${agent}`}>
              Access to {counted(denied.length, "required resource")} is denied.
            </Notice>
          )}
          <div class="card">
            <Verdicts verdicts={verdicts} />
          </div>
        </>
      )}
    </Loaded>
  );
}
