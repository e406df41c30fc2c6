/** A cycle that can be reached from `starts`, with its first node again at its end. */
export function findCycle(
  starts: Iterable<string>,
  next: (node: string) => string[],
): string[] | undefined {
  // The stack is explicit, since a chain can be longer than the call stack is deep.
  const pending = [[...starts].reverse()];
  const path: string[] = [];
  const entered = new Set<string>();
  const cleared = new Set<string | undefined>();
  while (pending.length > 0) {
    const node = pending.at(-1)?.pop();
    if (node === undefined) {
      pending.pop();
      cleared.add(path.pop());
    } else if (!cleared.has(node)) {
      if (entered.has(node)) return [...path.slice(path.indexOf(node)), node];
      entered.add(node);
      path.push(node);
      pending.push([...next(node)]);
    }
  }
  return undefined;
}
