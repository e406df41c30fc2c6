export { ThreadObject } from "../../workers/runtime/thread/thread-object.ts";

export default {};
