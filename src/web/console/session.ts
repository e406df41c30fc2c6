import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { AnswerOf, Client } from "../../client/client.ts";

export interface Session {
  api: Client;
  /** An API key or a user's token. */
  credential: string;
  me: AnswerOf<"GET /v1/me">;
  signOut(): void;
  /** Asks for another credential. Unsaved edits stay if it is the same person's. */
  signInAgain(): void;
}

export const SessionContext = createContext<Session | undefined>(undefined);

export function useSession(): Session {
  const session = useContext(SessionContext);
  if (!session) throw new Error("This view needs a session.");
  return session;
}
