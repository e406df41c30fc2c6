/** A section of the benchmark's output. Its first row is the header. */
export interface Table {
  title: string;
  rows: (string | number)[][];
}

export function markdownOf({ title, rows: [header = [], ...rows] }: Table): string {
  const line = (cells: (string | number)[]): string => `| ${cells.map(cellOf).join(" | ")} |`;
  return [`## ${title}`, "", ...[header, header.map(() => "---"), ...rows].map(line), ""].join(
    "\n",
  );
}

/** The median of `times` measurements, taken one after the other. */
export async function median(times: number, measure: () => Promise<number>): Promise<number> {
  const values: number[] = [];
  while (values.length < times) values.push(await measure());
  return values.sort((a, b) => a - b)[Math.floor(times / 2)] ?? Number.NaN;
}

function cellOf(cell: string | number): string {
  return cell.toLocaleString("en", { maximumSignificantDigits: 3 });
}
