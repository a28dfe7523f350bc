// Starts the console, and switches between the sign-in page and the shell.

import { get, useCaller } from "./api/client.js";
import { currentSession, onSessionEnd } from "./api/session.js";
import { callWithKey } from "./api/signed.js";
import { openShell, showPage } from "./shell.js";
import { startPolling } from "./ui/live.js";
import { failure } from "./ui/states.js";
import { signInView } from "./views/sign-in.js";

const app = document.getElementById("app");

function showSignIn(reason) {
  document.querySelectorAll("dialog, .toast").forEach((element) => element.remove());
  document.title = "Sign in · Fanlog";
  app.replaceChildren(signInView(reason, (account) => openShell(app, account)));
  app.querySelector("input")?.focus();
}

async function start() {
  if (!currentSession()) return showSignIn();
  try {
    openShell(app, await get("/v1/account"));
  } catch (error) {
    if (currentSession()) app.replaceChildren(failure(error, start));
  }
}

useCaller(callWithKey);
onSessionEnd(showSignIn);
addEventListener("hashchange", showPage);
startPolling();
start();
