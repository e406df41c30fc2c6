export { Runtime as default } from "./entrypoint.ts";
export { RunObject } from "./run/run-object.ts";
export { ThreadObject } from "./thread/thread-object.ts";
