import { useEffect, useRef, useState } from "preact/hooks";

export interface Loading<T> {
  value?: T;
  error?: Error;
  /** Loads again, and keeps the old value until the new one is there. */
  reload(): Promise<void>;
}

/** Loads whenever `inputs` change. A slow answer never replaces a later one. */
export function useLoad<T>(load: () => Promise<T>, inputs: unknown[]): Loading<T> {
  const key = JSON.stringify(inputs);
  const [state, setState] = useState<{ key: string; value?: T; error?: Error }>();
  const { current: turns } = useRef({ begun: 0, shown: 0 });
  async function reload(): Promise<void> {
    const turn = ++turns.begun;
    const news = await load().then(
      (value) => ({ value, error: undefined }),
      (error: Error) => ({ error }),
    );
    // Waiting for the latest would show nothing while loads take longer than `useFollow` waits.
    if (turn < turns.shown) return;
    turns.shown = turn;
    setState((old) => ({ ...(old?.key === key && old), ...news, key }));
  }
  useEffect(() => void reload(), [key]);
  return { ...(state?.key === key && state), reload };
}

export interface Page<T, Cursor> {
  rows: T[];
  next: Cursor | null;
}

export interface Paging<T> extends Loading<T[]> {
  /** Absent on the last page. */
  more?(): Promise<void>;
}

export function usePages<T, Cursor>(
  load: (after?: Cursor) => Promise<Page<T, Cursor>>,
  inputs: unknown[],
): Paging<T> {
  const first = useLoad(() => load(), inputs);
  const [longer, setLonger] = useState<Page<T, Cursor> & { from: unknown }>();
  const page = longer && longer.from === first.value ? longer : first.value;
  if (!page || page.next === null) return { ...first, value: page?.rows };
  const after = page.next;
  const more = async (): Promise<void> => {
    const { rows, next } = await load(after);
    setLonger({ rows: [...page.rows, ...rows], next, from: first.value });
  };
  return { ...first, value: page.rows, more };
}

export async function everyPage<T, Cursor>(
  load: (after?: Cursor) => Promise<Page<T, Cursor>>,
  after?: Cursor,
): Promise<T[]> {
  const { rows, next } = await load(after);
  return next === null ? rows : [...rows, ...(await everyPage(load, next))];
}

const FOLLOW_MS = 2000;

/** Keeps loading while something is under way, unless the tab is hidden. */
export function useFollow({ reload }: Loading<unknown>, underWay: boolean): void {
  useEffect(() => {
    if (!underWay) return;
    const timer = setInterval(() => document.hidden || reload(), FOLLOW_MS);
    return () => clearInterval(timer);
  });
}

export interface Action {
  busy: boolean;
  error?: Error;
  run(work: () => Promise<unknown>): Promise<void>;
  forget(): void;
}

/** What a button does, with its progress and its failure. */
export function useAction(): Action {
  const [state, setState] = useState<{ busy: boolean; error?: Error }>({ busy: false });
  return {
    ...state,
    async run(work) {
      setState({ busy: true });
      await work().then(
        () => setState({ busy: false }),
        (error: Error) => setState({ busy: false, error }),
      );
    },
    forget: () => setState(({ busy }) => ({ busy })),
  };
}
