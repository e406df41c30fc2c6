import "./runs.css";
import type { VNode } from "preact";
import type { Place } from "../location.ts";
import { Inspector } from "./inspector.tsx";
import { RunList } from "./run-list.tsx";

export function Runs({ path: [id], query }: Place): VNode {
  return id ? <Inspector id={id} requestedAt={query.at} /> : <RunList query={query} />;
}
