// A typed client for the whole HTTP API. `npm run types` writes api.d.ts.

import { AwsClient } from "aws4fetch";
import createClient from "openapi-fetch";

import type { paths } from "./api.js";

export interface Key {
  accessKeyId: string;
  secretAccessKey: string;
  region: string;
}

export function connect(baseUrl: string, key: Key) {
  const aws = new AwsClient({ ...key, service: "fanlog" });
  // Not aws.fetch, which repeats a request after a 5xx, and so could publish twice.
  return createClient<paths>({ baseUrl, fetch: async (request) => fetch(await aws.sign(request)) });
}

export function connectWithToken(baseUrl: string, token: string) {
  return createClient<paths>({ baseUrl, headers: { authorization: `Bearer ${token}` } });
}

/** The reply's body, or an exception with the service's own explanation. */
export async function ok<T>(call: Promise<{ data?: T; error?: unknown; response: Response }>): Promise<T> {
  const { data, error, response } = await call;
  if (!response.ok) throw new Error(`Fanlog answered ${response.status}: ${JSON.stringify(error)}`);
  return data as T;
}
