// Starts the portal, and starts it again whenever the tab is given another link.

import { get, useCaller } from "../api/client.js";
import { h } from "../ui/dom.js";
import { startPolling } from "../ui/live.js";
import { failure, loading } from "../ui/states.js";
import { applyBrand } from "./brand.js";
import { setSession } from "./session.js";
import { openShell, showPage } from "./shell.js";
import { callWithToken, currentToken, onTokenRefused, readToken } from "./token.js";
import { expiredView, noLinkView } from "./views/no-access.js";

const app = document.getElementById("app");
let expiryCheck;

function showAlone(content) {
  clearTimeout(expiryCheck);
  document.querySelectorAll("dialog, .toast").forEach((element) => element.remove());
  app.replaceChildren(h("main", { class: "alone" }, content));
  document.title = app.querySelector("h1")?.textContent ?? "Webhooks";
}

function showExpired() {
  showAlone(expiredView());
  // The page around a frame can answer with a new link. The message holds nothing private.
  if (window !== top) parent.postMessage({ type: "fanlog.portal.expired" }, "*");
}

async function start() {
  const token = currentToken();
  if (token === null) return showAlone(noLinkView());
  showAlone(loading());
  try {
    const portal = await get("/v1/portal");
    if (token !== currentToken()) return;
    setSession(portal);
    applyBrand(portal);
    openShell(app);
    // The browser's clock may be wrong, so it only says when to ask.
    const remainingMs = Date.parse(portal.session.expiresAt) - Date.now();
    expiryCheck = setTimeout(() => get("/v1/portal").catch(() => {}), remainingMs + 1000);
  } catch (error) {
    if (token === currentToken() && error.status !== 401) showAlone(failure(error, start));
  }
}

useCaller(callWithToken);
onTokenRefused(showExpired);
addEventListener("hashchange", () => (readToken() ? start() : showPage()));
startPolling();
readToken();
start();
