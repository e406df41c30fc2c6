import { Client } from "@langchain/langgraph-sdk";
import { type Api, connect } from "../../../src/cli/api.ts";

/** A user of the shop, with a conversation and the two clients that a browser would have. */
export interface Customer {
  name: string;
  api: Api;
  sdk: Client;
  thread: string;
}

export async function signIn(
  url: string,
  admin: Api,
  name: string,
  roles: string[],
): Promise<Customer> {
  const claims = { subject: name, tenant: "acme", roles };
  const { token } = await admin<{ token: string }>("POST", "/v1/tokens", claims);
  const sdk = new Client({ apiUrl: url, apiKey: token });
  const { thread_id } = await sdk.threads.create();
  return { name, api: connect(url, token), sdk, thread: thread_id };
}
