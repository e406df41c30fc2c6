import { cost } from "./cost.ts";
import { decision } from "./decision.ts";
import { growth } from "./growth.ts";
import { memory } from "./memory.ts";
import { markdownOf, type Table } from "./report.ts";
import { startup } from "./startup.ts";

const SECTIONS: Record<string, () => Promise<Table[]>> = {
  decision,
  cost,
  growth,
  memory,
  startup,
};

const wanted = process.argv.slice(2);
for (const name of wanted.length > 0 ? wanted : Object.keys(SECTIONS)) {
  const section = SECTIONS[name];
  if (!section) throw new Error(`Choose among: ${Object.keys(SECTIONS).join(", ")}.`);
  for (const table of await section()) console.log(markdownOf(table));
}
