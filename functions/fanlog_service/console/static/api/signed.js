// The console's calls, signed in the browser with an access key.

import { ApiError, exchange, inTurn } from "./http.js";
import { stringify } from "./json.js";
import { currentSession, endSession } from "./session.js";
import { canonicalQuery, dayOf, signatureHeaders } from "./sigv4.js";

export const health = () => exchange("/v1/health");

export async function signedCall(session, method, path, { query = {}, json } = {}) {
  const now = new Date();
  const key = session?.keys[dayOf(now)];
  if (!key) throw new ApiError(401, "the session has expired");
  const url = new URL(path, location.origin);
  url.search = canonicalQuery(query);
  const body = json && stringify(json);
  const signature = await signatureHeaders({ method, url, body }, { ...session, key }, now);
  return exchange(url, { method, body, headers: { ...signature, "content-type": "application/json" } });
}

export async function callWithKey(method, path, options) {
  const session = currentSession();
  try {
    return await inTurn(() => signedCall(session, method, path, options));
  } catch (error) {
    const refused = error.status === 401 && session && session === currentSession();
    if (refused) endSession(`You were signed out: ${error.message}.`);
    throw error;
  }
}
