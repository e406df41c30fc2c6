import type { Draft, DraftCall } from "./draft.ts";
import { parseJson } from "./failures.ts";

export interface CallDelta {
  index?: number | null;
  id?: string | null;
  function?: { name?: string | null; arguments?: unknown } | null;
  extra_content?: unknown;
}

type OpenCall = DraftCall & { id: string };

/** Gives a function that adds pieces of tool calls to `draft`. Index and id are only hints. */
export function callFolder(draft: Draft): (delta: CallDelta) => void {
  const byIndex = new Map<number, OpenCall>();
  const byId = new Map<string, OpenCall>();
  let last: OpenCall | undefined;

  return (delta) => {
    const { index, extra_content } = delta;
    const piece = pieceOf(delta);
    let call = typeof index === "number" ? byIndex.get(index) : (byId.get(piece.id) ?? last);
    if (!call || startsAnother(call, piece)) {
      call = { id: "", name: "", args: "" };
      draft.calls.push(call);
      draft.count(JSON.stringify(call));
    }
    draft.count((call.id ? "" : piece.id) + (call.name ? "" : piece.name) + piece.args);
    call.id ||= piece.id;
    call.name ||= piece.name;
    call.args += piece.args;
    if (extra_content) {
      draft.count(JSON.stringify(extra_content));
      call.echo = { extra_content };
    }
    if (typeof index === "number") byIndex.set(index, call);
    if (call.id) byId.set(call.id, call);
    last = call;
  };
}

function pieceOf({ id, function: called }: CallDelta): OpenCall {
  const args = called?.arguments ?? "";
  return {
    id: String(id ?? ""),
    name: String(called?.name ?? ""),
    args: typeof args === "string" ? args : JSON.stringify(args),
  };
}

/** Some providers give every call one index and no id. Others repeat the name on every piece. */
function startsAnother(call: OpenCall, piece: OpenCall): boolean {
  if (!piece.name || !call.name) return false;
  if (piece.name !== call.name) return true;
  if (piece.id && call.id && piece.id !== call.id) return true;
  return piece.args.startsWith("{") && call.args.endsWith("}") && !!parseJson(call.args);
}
