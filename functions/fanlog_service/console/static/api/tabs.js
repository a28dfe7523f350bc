// Lets one tab end the sessions of all the others.
//
// Open tabs are told. One that is discarded, or at another site, hears nothing, so each session also has a
// cookie, and is over once that is gone. The cookie is a random name, and grants nothing.

import { whereStorageWorks } from "./storage.js";

// Cookies, unlike other storage, are shared between ports.
const PREFIX = `fanlog-session${location.port}-`;
const SCOPE = "path=/console; samesite=lax";

const channel = new BroadcastChannel("fanlog.sign-out");
const markers = () => whereStorageWorks(() => document.cookie.match(RegExp(`${PREFIX}\\w+`, "g"))) ?? [];

/** Gives the name of a new session's cookie, or null where cookies are blocked. */
export function newMarker() {
  const marker = PREFIX + crypto.randomUUID().slice(-12);
  whereStorageWorks(() => (document.cookie = `${marker}=1; ${SCOPE}`));
  return markers().includes(marker) ? marker : null;
}

export const isRemoved = (marker) => Boolean(marker) && !markers().includes(marker);

export function removeMarker(marker) {
  if (marker) whereStorageWorks(() => (document.cookie = `${marker}=; ${SCOPE}; max-age=0`));
}

export function signOutOtherTabs() {
  markers().forEach(removeMarker);
  channel.postMessage("signed out");
}

export const onSignOutElsewhere = (listener) => channel.addEventListener("message", listener);
