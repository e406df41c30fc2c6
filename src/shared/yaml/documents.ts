import stripJsonComments from "strip-json-comments";
import {
  type Document,
  isAlias,
  isCollection,
  isScalar,
  LineCounter,
  type Node,
  parseAllDocuments,
  visit,
  type YAMLError,
} from "yaml";
import { FileError, type Source } from "./source.ts";

type Fault = [offset: number, message: string];

const QUOTE = "Put the value in quotes";

const YAML_ADVICE: Partial<Record<YAMLError["code"], string>> = {
  BLOCK_AS_IMPLICIT_KEY: `Check the indentation. A value with ": " in it needs quotes`,
  MULTILINE_IMPLICIT_KEY: "Write each field as `name: value`, with a space after the colon",
  DUPLICATE_KEY: "Remove one, or put --- between two records",
  TAB_AS_INDENT: "Indent with spaces",
};

/**
 * The documents of a YAML or JSON text, without the empty ones. The YAML parser reads JSON too,
 * since it knows each value's line, and refuses a repeated key where `JSON.parse` drops one.
 */
export function documentsOf(file: string, text: string): Source[] {
  const isJson = /\.jsonc?$/i.test(file);
  const lines = new LineCounter();
  const documents = parseAllDocuments(isJson ? stripJsonComments(text) : text, {
    schema: isJson ? "json" : "core",
    merge: !isJson,
    lineCounter: lines,
    prettyErrors: false,
    logLevel: "silent",
  });
  const refusal = ([offset, message]: Fault): FileError =>
    FileError.at(file, lines.linePos(offset).line, message);

  return documents.flatMap((document) => {
    // After its first fault a parser is lost, and the rest would mislead.
    const faults = [...misreadings(document), ...syntaxFaults(document, isJson)];
    const [fault] = faults.sort(([one], [other]) => one - other);
    if (fault) throw refusal(pastedFault(text, fault[0]) ?? fault);
    try {
      const value = document.toJS({ maxAliasCount: 10_000 });
      return value === null ? [] : [{ value, file, node: document.contents, lines }];
    } catch (error) {
      throw refusal([document.range[0], (error as Error).message]);
    }
  });
}

function syntaxFaults({ errors }: Document, isJson: boolean): Fault[] {
  return errors.map(({ pos, code, message }) => {
    if (!isJson) return [pos[0], [message, YAML_ADVICE[code]].filter(Boolean).join(". ")];
    const cause =
      code === "TAG_RESOLVE_FAILED"
        ? "Unless it is a number, true, false or null, put it in double quotes"
        : message;
    return [pos[0], `Not valid JSON. ${cause}`];
  });
}

/** What comes along from a web page or a chat, and puzzles the parser on the line at `offset`. */
function pastedFault(text: string, offset: number): Fault | undefined {
  const [line = ""] = text.slice(text.lastIndexOf("\n", offset) + 1).split("\n", 1);
  if (line.startsWith("```")) return [offset, "Remove the Markdown fence (```)"];
  if (/(^|:) *\u00a0/.test(line)) return [offset, "Replace the no-break space with a plain one"];
  return undefined;
}

/** What the parser takes without an error, though not as its author meant it. */
function misreadings(document: Document): Fault[] {
  const faults: Fault[] = [];
  const anchors = new Map<string, Node>();
  visit(document, {
    Node(role, node, parents) {
      if (node.anchor) anchors.set(node.anchor, node);
      const message = isAlias(node)
        ? aliasFault(node.source, anchors.get(node.source), parents)
        : valueFault(node, role === "key");
      if (message) faults.push([node.range?.[0] ?? 0, message]);
    },
  });
  return faults;
}

function aliasFault(
  name: string,
  target: Node | undefined,
  parents: readonly unknown[],
): string | undefined {
  if (target) return parents.includes(target) ? `*${name} is inside its own anchor` : undefined;
  return `No &${name} comes before this. An anchor ends at ---, so list the records that share one`;
}

function valueFault(node: Node, isKey: boolean): string | undefined {
  // Read as a tag, the ! of `when: !has(actor.plan)` would be lost.
  if (node.tag && !/^tag:yaml.org,2002:(str|int|float|bool|null|map|seq)$/.test(node.tag)) {
    return `YAML reads a leading ! as a tag. ${QUOTE}`;
  }
  if (isKey && isCollection(node)) return `YAML reads a leading {{ as a map. ${QUOTE}`;
  if (!isScalar(node) || typeof node.value !== "number") return undefined;
  const isExact = /^[-+]?\d+$/.test(node.source ?? "") ? Number.isSafeInteger : Number.isFinite;
  return isExact(node.value) ? undefined : `JSON cannot hold the number ${node.source}. ${QUOTE}`;
}
