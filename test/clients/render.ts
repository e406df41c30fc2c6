import { Window } from "happy-dom";
import { createElement, type ReactNode } from "react";
import { createRoot, type Root } from "react-dom/client";

/** Stub it as the global `window` before rendering. */
export const window = new Window();

const roots: Root[] = [];

export function closePages() {
  for (const root of roots.splice(0)) root.unmount();
}

/** Mounts a component that calls `useHook`, and gives what it returned last. */
export async function renderHook<T>(useHook: () => T, children?: (value: T) => ReactNode) {
  const rendered = Promise.withResolvers<void>();
  const root = createRoot(window.document.createElement("div") as any);
  roots.push(root);
  const hook = { current: undefined as T, unmount: () => root.unmount() };
  function Host() {
    hook.current = useHook();
    rendered.resolve();
    return children?.(hook.current) ?? null;
  }
  root.render(createElement(Host));
  await rendered.promise;
  return hook;
}
