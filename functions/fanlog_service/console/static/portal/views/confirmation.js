// What to do about a URL that has not been confirmed.

import { get, patch, post } from "../../api/client.js";
import { isUnconfirmed } from "../../api/status.js";
import { button } from "../../ui/buttons.js";
import { h } from "../../ui/dom.js";
import { code, time } from "../../ui/format.js";
import { field, form, input, invalid } from "../../ui/form.js";
import { pollFaster, refresh } from "../../ui/live.js";
import { card, padded } from "../../ui/page.js";
import { notice } from "../../ui/states.js";
import { toast } from "../../ui/toast.js";
import { endpointPath, ifWritable } from "../session.js";
import { sentence } from "../wording.js";

/** What `confirmationCard` shows, or false if nothing is pending. */
export function confirmationOf(endpoint) {
  const { subscriptionId, pendingEndpoint, confirmationExpiresAt: expiresAt } = endpoint;
  if (!pendingEndpoint && !isUnconfirmed(endpoint)) return false;
  return {
    subscriptionId,
    expiresAt,
    url: pendingEndpoint ?? endpoint.endpoint,
    urlInUse: isUnconfirmed(endpoint) ? null : endpoint.endpoint,
    error: endpoint.confirmationError,
    sent: endpoint.confirmationSent,
    expired: Date.parse(expiresAt) < Date.now(),
  };
}

export function confirmationCard(pending) {
  const { url, urlInUse } = pending;
  const stakes = urlInUse
    ? [code(url), " takes over once it is confirmed. Until then, events go to the old URL."]
    : "It gets no events until it is confirmed. This keeps anyone from sending them to a URL that is not theirs.";
  const actions = ifWritable(
    urlInUse && button("Keep the old URL", () => keepOldUrl(pending), { class: "small" }),
    button("Send request again", () => askAgain(pending), { class: "small" }),
  );
  const title = urlInUse ? "Confirm the new URL" : "Confirm this endpoint";
  return card(title, padded(h("p", {}, stakes), nextStep(pending)), actions);
}

function nextStep({ error, sent, expired, expiresAt }) {
  const strong = (text) => h("strong", {}, text);
  if (expired) return notice("warn", strong("The confirmation request has expired."), " Send it again.");
  if (error) {
    const remedy =
      " Make sure that the URL is right and answers a POST with a 2xx status, then send it again.";
    return notice("bad", strong("The confirmation request failed."), " ", sentence(error), remedy);
  }
  if (!sent) return notice("plain", "A confirmation request is on its way…");
  return [
    h(
      "ol",
      { class: "instructions" },
      h("li", {}, "Find the request that your endpoint has just received, in its log or its tool's history."),
      h("li", {}, "In the request's body, find the link named ", code("confirmUrl"), "."),
      h(
        "li",
        {},
        "Open that link",
        ifWritable(", or paste it here"),
        ". It works until ",
        time(expiresAt),
        ".",
      ),
    ),
    ifWritable(linkForm()),
  ];
}

function linkForm() {
  const pasted = input({ required: true, placeholder: `${location.origin}/…` });

  async function onSubmit() {
    // Only the token is used, so that pasted text cannot make the page call anything else.
    const token = pasted.value.match(/\/confirm\?token=([\w.~=-]+)/)?.[1];
    if (!token) throw invalid(pasted, "this is not it. Copy the whole value of confirmUrl.");
    await get("/v1/subscriptions/confirm", { token }).catch((error) => {
      throw error.status === 404 ? invalid(pasted, "it has been used, or replaced by a newer one.") : error;
    });
    toast("Confirmed.");
    await refresh();
  }

  return form({ fields: field("Confirmation link", pasted), submitLabel: "Confirm", onSubmit, inline: true });
}

async function askAgain(pending) {
  await post(endpointPath(pending, "/confirmation"));
  toast("Another confirmation request is on its way.");
  pollFaster();
  await refresh();
}

async function keepOldUrl(pending) {
  await patch(endpointPath(pending), { endpoint: pending.urlInUse });
  toast("Kept the old URL.");
  await refresh();
}
