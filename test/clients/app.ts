/** A page on another origin that chats through `useStream` of @langchain/react. */
import { Client } from "@langchain/langgraph-sdk";
import { useMessages, useStream } from "@langchain/react";
import { createElement as h, useState } from "react";
import { createRoot } from "react-dom/client";

const query = new URLSearchParams(location.search);
const client: any = new Client({
  apiUrl: query.get("api")!,
  onRequest(_url, init) {
    const headers = new Headers(init.headers);
    headers.set("authorization", `Bearer ${query.get("token")}`);
    return { ...init, headers };
  },
});

function Subagent({ stream, subagent }: any) {
  const { name, status, output } = subagent;
  const progress = stream.interrupt ? "Waiting for you" : h(Progress, { stream, subagent });
  return h("li", null, `${name} (${status}): `, status === "complete" ? output.content : progress);
}

function Progress({ stream, subagent }: any) {
  return useMessages(stream, subagent).at(-1)?.text;
}

function Chat() {
  const [threadId, setThreadId] = useState(sessionStorage.getItem("thread"));
  const stream: any = useStream({
    client,
    assistantId: "boss",
    threadId,
    onThreadId(id) {
      sessionStorage.setItem("thread", id);
      setThreadId(id);
    },
  });
  const send = (form: FormData) => {
    stream.submit({ messages: [{ type: "human", content: form.get("text") }] });
  };
  const approve = (interruptId: string) =>
    stream.respond({ decisions: [{ type: "approve" }] }, { interruptId });
  return h(
    "main",
    null,
    stream.messages.map(({ id, type, text }) => type !== "tool" && h("p", { key: id }, text)),
    Array.from(stream.subagents.values(), (subagent: any) =>
      h(Subagent, { key: subagent.id, stream, subagent }),
    ),
    stream.interrupts.map(({ id }) =>
      h("button", { key: id, type: "button", onClick: () => approve(id) }, "Approve"),
    ),
    h("form", { action: send }, h("input", { name: "text", disabled: stream.isLoading })),
  );
}

createRoot(document.body.appendChild(document.createElement("div"))).render(h(Chat));
