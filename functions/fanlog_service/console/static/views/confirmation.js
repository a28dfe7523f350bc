// An endpoint that has yet to confirm, and asking it again.

import { post } from "../api/client.js";
import { isUnconfirmed } from "../api/status.js";
import { h } from "../ui/dom.js";
import { code, time } from "../ui/format.js";
import { pollFaster, refresh } from "../ui/live.js";
import { toast } from "../ui/toast.js";
import { writeButton } from "./write-button.js";

export const askAgain = ({ subscriptionId }) => post(`/v1/subscriptions/${subscriptionId}/confirmation`);

export function showAsked() {
  toast("A new confirmation request is on its way.");
  pollFaster();
  return refresh();
}

/** Null if nothing waits to be confirmed. */
export function confirmationNotice(subscription) {
  const { pendingEndpoint } = subscription;
  if (!pendingEndpoint && !isUnconfirmed(subscription)) return null;
  const stakes = pendingEndpoint
    ? [code(pendingEndpoint), " becomes the endpoint once it confirms."]
    : "The endpoint gets no messages until it confirms.";
  return h(
    "div",
    { class: "notice warn with-action" },
    h("p", {}, stakes, " ", latestRequest(subscription)),
    writeButton("Ask again", () => askAgain(subscription).then(showAsked), { class: "small" }),
  );
}

function latestRequest({ confirmationError, confirmationSent, confirmationExpiresAt: expiresAt }) {
  if (Date.parse(expiresAt) < Date.now()) return "Its confirmation request has expired.";
  if (confirmationError) return `Its confirmation request failed: ${confirmationError}.`;
  if (!confirmationSent) return "A confirmation request is on its way.";
  return ["It was sent a ", code("confirmUrl"), ", which it must visit by ", time(expiresAt), "."];
}
