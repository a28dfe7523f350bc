// The state of an endpoint, of an event at an endpoint, and of one attempt, in a word or two.

import { isUnconfirmed } from "../../api/status.js";
import { badge } from "../../ui/badges.js";
import { capitalised } from "../../ui/format.js";
import { inPlainWords } from "../wording.js";

export function endpointBadge(endpoint) {
  if (isUnconfirmed(endpoint)) return badge("Needs confirming", "warn");
  if (endpoint.status === "Disabled") return badge("Disabled", "bad");
  if (endpoint.status === "Paused") return badge("Paused");
  return endpoint.failingSince ? badge("Failing", "bad") : badge("Active", "good");
}

const DELIVERIES = {
  delivered: ["Delivered", "good"],
  retrying: ["Retrying", "warn"],
  deadLettered: ["Failed", "bad"],
  queued: ["Waiting", "plain"],
  filteredOut: ["Not sent", "plain"],
  beforeSubscription: ["Not sent", "plain"],
  dropped: ["Dropped", "bad"],
  unknown: ["No record", "plain"],
};

/** An event that is held back is not being retried. */
export const deliveryBadge = ({ detail, heldBy }) =>
  badge(...(DELIVERIES[heldBy ? "queued" : detail] ?? DELIVERIES.unknown));

export const outcomeBadge = ({ outcome }) =>
  outcome === "delivered" ? badge("Delivered", "good") : badge("Failed", "bad");

export const answerOf = ({ statusCode, error }) =>
  error ? capitalised(inPlainWords(error)) : statusCode ? `HTTP ${statusCode}` : "Accepted";
