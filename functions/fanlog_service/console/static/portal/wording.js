// The API's messages in the portal's words. Its users know endpoints and events, and not what is behind them.

import { ApiError } from "../api/http.js";
import { capitalised, duration } from "../ui/format.js";

const FIELDS = {
  endpoint: "URL",
  eventTypes: "Event types",
  eventType: "Event type",
  clientRef: "Reference",
  maxPerSecond: "Rate limit",
  confirmBy: "Confirmation",
  headers: "Headers",
  body: "Payload",
  from: "From",
  until: "Until",
};
const TERMS = {
  "the subscription has no endpoint": "there is no URL",
  "a subscription": "an endpoint",
  subscription: "endpoint",
  "a message": "an event",
  message: "event",
  "dead letter": "failed event",
  "the topic's owner": "the sender",
  "the right to subscribe": "its access",
  "a topic": "an account",
  topic: "account",
  "this deployment": "this service",
  fanlog: "this service",
};
// Text in quotes is the user's own, and an event type may well be called 'subscription.created'.
const TERM = new RegExp(`(?<!\\w)'[^']*'|\\b(${Object.keys(TERMS).join("|")})(?=s?\\b)`, "gi");

export const inPlainWords = (text) =>
  text.replace(TERM, (whole, term) => (term ? TERMS[term.toLowerCase()] : whole)).replaceAll("`", "");

export const sentence = (text) => capitalised(inPlainWords(text)).replace(/\.?$/, ".");

export const reworded = (error) => new ApiError(error.status, explanation(error), error);

function explanation({ status, code, message, retryAfter, uncertain }) {
  if (status === 0) return "The server did not answer. Check your connection.";
  if (status === 401) return "This link has expired.";
  if (status === 404) return "It does not exist, or has been removed.";
  if (status === 429) return `That is too many requests for now. Try again in ${duration(retryAfter)}.`;
  if (status >= 500 || !code)
    return `Something went wrong on our side.${uncertain ? "" : " Try again in a moment."}`;
  if (code === "quotaExceeded")
    return "There is no room for another endpoint. Remove one, or ask for support.";
  const [, path, cause] = message.match(/^([\w.[\]-]+): (.*)/s) ?? [];
  const field = path?.split(/[.[]/).find((name) => Object.hasOwn(FIELDS, name));
  return field ? `${FIELDS[field]}: ${inPlainWords(cause)}.` : sentence(cause ?? message);
}
