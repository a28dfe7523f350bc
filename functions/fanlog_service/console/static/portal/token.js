// The link's token: where it is kept, and the calls that send it.

import { ApiError, exchange, inTurn, sleep } from "../api/http.js";
import { store, stored } from "../api/storage.js";
import { reworded } from "./wording.js";

// By path, so that one tenant's page, which that tenant may frame, never finds another's token.
const STORAGE_KEY = `fanlog.portal.1 ${location.pathname}`;
const FITS_A_HEADER = /^[!-~]{1,4096}$/;
const THROTTLED_TRIES = 3;

let token = null;
let refused = () => {};

export const currentToken = () => token;

export function onTokenRefused(listener) {
  refused = listener;
}

/**
 * Take the token out of the address, or find the one that was. Says whether it is another than before.
 * The history entry keeps it too: a frame may have no storage, or share it with another frame.
 */
export function readToken() {
  const link = new URLSearchParams(location.hash.slice(1));
  const before = token;
  token = link.get("token") ?? history.state?.token ?? token ?? stored(STORAGE_KEY);
  // The entry also holds the tokens of a list's earlier pages.
  history.replaceState(
    { ...history.state, token },
    "",
    link.has("token") ? `#${link.get("page") ?? "/endpoints"}` : null,
  );
  store(STORAGE_KEY, token);
  return token !== before;
}

export async function callWithToken(method, path, options) {
  const used = token;
  for (let tries = 1; ; tries++) {
    try {
      return await inTurn(() => send(used, method, path, options));
    } catch (error) {
      if (error.status === 401 && used === token) refused();
      // Everyone who has the same customer's portal open shares one allowance of requests.
      if (error.status !== 429 || method !== "GET" || tries === THROTTLED_TRIES) throw reworded(error);
      await sleep(1000);
    }
  }
}

function send(bearer, method, path, { query = {}, json } = {}) {
  if (!FITS_A_HEADER.test(bearer)) throw new ApiError(401, "the token is malformed");
  const url = new URL(path, location.origin);
  url.search = new URLSearchParams(Object.entries(query).filter(([, value]) => (value ?? "") !== ""));
  const headers = { authorization: `Bearer ${bearer}`, "content-type": "application/json" };
  return exchange(url, { method, headers, body: json && JSON.stringify(json) });
}
