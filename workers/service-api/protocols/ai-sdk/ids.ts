const EDIT_MARK = /~edit-[0-9a-f]{8}$/;

/** The SDK keeps a message's id when it is edited, and a thread takes each id once. */
export function editedId(id: string): string {
  return `${id}~edit-${crypto.randomUUID().slice(0, 8)}`;
}

export function clientId(storedId: string): string {
  return storedId.replace(EDIT_MARK, "");
}

/** The same in a stream, its replay and the transcript, so that the SDK replaces one by another. */
export function replyId(inputId: string): string {
  return `reply-${clientId(inputId)}`;
}
