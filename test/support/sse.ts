import { EventSourceParserStream } from "eventsource-parser/stream";

export interface Part {
  id?: string;
  event?: string;
  data: any;
}

/** A response's events as they arrive, without the SDK's reconnection. */
export async function* partsOf(response: Response): AsyncGenerator<Part> {
  if (!response.ok) throw new Error(`${response.status} ${await response.text()}`);
  const events = response
    .body!.pipeThrough(new TextDecoderStream())
    .pipeThrough(new EventSourceParserStream());
  for await (const { id, event, data } of events) yield { id, event, data: JSON.parse(data) };
}
