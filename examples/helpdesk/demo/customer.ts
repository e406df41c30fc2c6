import { Client as Sdk } from "@langchain/langgraph-sdk";
import type { Client, ClientOptions } from "../../../src/client/index.ts";

/** A user of the shop, with a token and a conversation. */
export interface Customer {
  name: string;
  target: ClientOptions;
  sdk: Sdk;
  thread: string;
}

export async function signIn(
  url: string,
  admin: Client,
  name: string,
  roles: string[],
): Promise<Customer> {
  const claims = { subject: name, tenant: "acme", roles };
  const { token } = await admin("POST /v1/tokens", { body: claims });
  const sdk = new Sdk({ apiUrl: url, apiKey: token });
  const { thread_id } = await sdk.threads.create();
  return { name, target: { url, token }, sdk, thread: thread_id };
}
