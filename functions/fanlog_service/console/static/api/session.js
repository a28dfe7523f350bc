// Who is signed in. The secret is used once, to derive today's and tomorrow's signing keys, and never kept.
// Those keys stay in the tab's sessionStorage, so that a reload does not sign the user out.

import { dayOf, signingKey } from "./sigv4.js";
import { forget, store, stored } from "./storage.js";
import { isRemoved, newMarker, onSignOutElsewhere, removeMarker, signOutOtherTabs } from "./tabs.js";

const STORAGE_KEY = "fanlog.session.1";
const DAY_MS = 86_400_000;
const ELSEWHERE = "You were signed out in another tab.";

let session = stored(STORAGE_KEY);
let signedOut = false;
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
  session = { ...checked, accountId: account.accountId, readOnly: account.readOnly, marker: newMarker() };
  signedOut = false;
  store(STORAGE_KEY, session);
}

/**
 * With a `reason`, the API has refused this tab's key, and the address stays for the next sign-in.
 * Without one, the user is signing out, which ends the session of every tab.
 */
export function endSession(reason) {
  if (reason) return drop(reason);
  signOutOtherTabs();
  signOut();
}

export function onSessionEnd(listener) {
  ended = listener;
}

function drop(reason) {
  removeMarker(session?.marker);
  session = null;
  forget(STORAGE_KEY);
  ended(reason);
}

function signOut(reason) {
  signedOut = true;
  clearAddress();
  drop(reason);
}

// An address can hold a search, such as a customer's phone number.
const clearAddress = () => history.replaceState(null, "", location.pathname);

function followOtherTabs() {
  if (isRemoved(session?.marker)) signOut(ELSEWHERE);
}

followOtherTabs();
onSignOutElsewhere(() => session && signOut(ELSEWHERE));
addEventListener("pageshow", followOtherTabs);
// Back would show earlier addresses, which a page cannot erase until it is at them.
window.navigation?.addEventListener("currententrychange", ({ navigationType }) => {
  if (signedOut && navigationType === "traverse") setTimeout(clearAddress);
});
