// Who is signed in. The secret is used once, to derive today's and tomorrow's signing keys, and never kept.
// Those keys stay in the tab's sessionStorage, so that a reload does not sign the user out.

import { dayOf, signingKey } from "./sigv4.js";
import { forget, store, stored } from "./storage.js";

const STORAGE_KEY = "fanlog.session.1";
const DAY_MS = 86_400_000;

let session = stored(STORAGE_KEY);
let ended = () => {};

export const currentSession = () => session;

export async function newSession(accessKeyId, secret, region) {
  const keys = {};
  for (const day of [dayOf(new Date()), dayOf(new Date(Date.now() + DAY_MS))]) {
    keys[day] = await signingKey(secret, day, region);
  }
  return { accessKeyId, region, keys };
}

export function beginSession(checked, account) {
  session = { ...checked, accountId: account.accountId, readOnly: account.readOnly };
  store(STORAGE_KEY, session);
}

export function endSession(reason) {
  session = null;
  forget(STORAGE_KEY);
  ended(reason);
}

export function onSessionEnd(listener) {
  ended = listener;
}
