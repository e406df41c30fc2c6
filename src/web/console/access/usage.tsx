import { ChartColumn } from "lucide-preact";
import type { VNode } from "preact";
import type { AnswerOf, Client } from "../../../client/client.ts";
import { whole } from "../format.ts";
import { everyPage, useLoad } from "../load.ts";
import { type Query, refine } from "../location.ts";
import { useSession } from "../session.ts";
import { Segments, TextFilter } from "../ui/fields.tsx";
import { Card, Facts } from "../ui/page.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { type Column, Table } from "../ui/table.tsx";
import { Chart } from "./chart.tsx";
import { lastDays, type Series, seriesOf } from "./series.ts";

type Line = AnswerOf<"GET /v1/usage">["usage"][number];

const PERIODS = [
  ["7", "7 days"],
  ["30", "30 days"],
  ["90", "90 days"],
] as const;

const GROUPS = [
  ["agent", "Agent"],
  ["model", "Model"],
  ["tenant", "Tenant"],
] as const;

export function Usage({ query }: { query: Query }): VNode {
  const { api } = useSession();
  const [period] = PERIODS.find(([value]) => value === query.days) ?? PERIODS[1];
  const [group, title] = GROUPS.find(([value]) => value === query.by) ?? GROUPS[0];
  const days = lastDays(Number(period), Date.now());
  const filter = { from: days[0], tenant: query.tenant };
  const usage = useLoad(
    // A run of several agents is in several lines of a grouping, so runs are counted by day alone.
    () => Promise.all([linesOf(api, "day", filter), linesOf(api, `day,${group}`, filter)]),
    [filter, group],
  );
  return (
    <>
      <div class="filters">
        <Segments
          label="Period"
          value={period}
          options={PERIODS}
          onChange={(days) => refine({ days })}
        />
        <Segments
          label="Group by"
          value={group}
          options={GROUPS}
          onChange={(by) => refine({ by })}
        />
        <TextFilter query={query} name="tenant" title="Only this tenant" />
      </div>
      <Loaded from={usage}>
        {([daily, grouped]) => {
          if (daily.length === 0) return <NoUsage />;
          const series = seriesOf(grouped, (line) => line[group] ?? "No tenant");
          return (
            <>
              <Totals lines={daily} />
              <Card title="Tokens a day" aside="Days are in UTC">
                <Chart days={days} series={series} />
                <Table columns={columnsOf(title)} rows={series} />
              </Card>
            </>
          );
        }}
      </Loaded>
    </>
  );
}

function linesOf(api: Client, group_by: string, filter: Query): Promise<Line[]> {
  return everyPage(async (after?: string) => {
    const page = await api("GET /v1/usage", { query: { ...filter, group_by, limit: 1000, after } });
    return { rows: page.usage, next: page.next };
  });
}

function NoUsage(): VNode {
  return (
    <div class="card">
      <Empty icon={ChartColumn} title="No usage in this period">
        A run is counted when it ends.
      </Empty>
    </div>
  );
}

function Totals({ lines }: { lines: Line[] }): VNode {
  const about = lines.some((line) => line.estimated) ? "≈ " : "";
  const sum = (field: "total_tokens" | "runs" | "calls"): string =>
    whole(lines.reduce((total, line) => total + line[field], 0));
  return (
    <div class="totals">
      <Facts
        facts={{
          Tokens: about + sum("total_tokens"),
          Runs: sum("runs"),
          "Model calls": sum("calls"),
        }}
      />
    </div>
  );
}

function columnsOf(title: string): Column<Series>[] {
  return [
    {
      title,
      class: "grow",
      cell: ({ name, color }) => (
        <>
          <span class="swatch" style={{ background: color }} /> <bdi>{name}</bdi>
        </>
      ),
    },
    { title: "Model calls", class: "number extra", cell: ({ calls }) => whole(calls) },
    { title: "In", class: "number extra", cell: ({ input }) => whole(input) },
    { title: "Out", class: "number extra", cell: ({ output }) => whole(output) },
    { title: "Tokens", class: "number", cell: ({ input, output }) => whole(input + output) },
  ];
}
