// One event: its payload, and what every endpoint answered.

import { get, nullIfAbsent } from "../../api/client.js";
import { indented, pretty } from "../../api/json.js";
import { isUnconfirmed, isWaiting } from "../../api/status.js";
import { badge, toneOf } from "../../ui/badges.js";
import { button, copyButton } from "../../ui/buttons.js";
import { h } from "../../ui/dom.js";
import { muted, time, verbatim } from "../../ui/format.js";
import { live } from "../../ui/live.js";
import { card, columns, copyable, facts, link, padded, pageHeader, timeline } from "../../ui/page.js";
import { empty } from "../../ui/states.js";
import { ifWritable, listEndpoints, topicPath } from "../session.js";
import { responseOf, timedAnswer } from "./attempts.js";
import { endpointLink, endpointName } from "./endpoints.js";
import { eventName } from "./events.js";
import { resend } from "./recover.js";
import { deliveryBadge } from "./status.js";

const EXPLANATIONS = {
  deadLettered: "It is no longer being retried, and is kept until it is resent.",
  queued: "It is waiting its turn.",
  retrying: "The next attempt is due now.",
  filteredOut: "This endpoint was not set to receive this event.",
  beforeSubscription: "It happened before this endpoint was confirmed.",
  dropped: "Too many events were already waiting for this endpoint.",
  unknown: "There is no record of what became of it.",
};
const HOLDS = {
  paused: "It will be sent when the endpoint is resumed.",
  disabled: "The endpoint is disabled. It will be sent when the endpoint is resumed.",
  breaker: "The endpoint keeps failing, so this is held back until a request gets through.",
};
const RUNS = { redrive: "Resent", resend: "Resent", replay: "Replayed", seek: "Replayed" };

export async function eventView({ messageId }) {
  const load = () => get(topicPath(`/messages/${messageId}`)).catch(nullIfAbsent);
  // If this fails, its region tries again and says why, and the endpoints' answers are still shown.
  const event = await load().catch(() => undefined);
  const gone = () =>
    card(
      null,
      empty("This event is not available", "Events are kept for a limited time. Check its id, too."),
    );
  return [
    pageHeader(eventName(event ?? {}), { trail: [link("/events", "Events")] }),
    columns(
      live(load, (found) => h("div", { class: "stack" }, found ? content(found) : gone()), {
        initial: event,
      }),
      deliveries(messageId, event !== null),
    ),
  ];
}

function content({ messageId, publishedAt, clientRef, subject, attributes, body, bodyEncoding }) {
  const values = facts({
    Reference: clientRef ? link(`/events?ref=${encodeURIComponent(clientRef)}`, clientRef) : false,
    Created: time(publishedAt),
    Id: copyable(messageId, "event id"),
    Subject: subject ?? false,
    Attributes: Object.keys(attributes ?? {}).length > 0 && verbatim(pretty(attributes)),
  });
  const title = bodyEncoding ? "Payload, in base64" : "Payload";
  return [
    card("Details", padded(values)),
    card(title, padded(verbatim(indented(body))), copyButton(body, "payload")),
  ];
}

function deliveries(messageId, inLog) {
  let resent = false;

  function send(endpoint) {
    resent = true;
    return resend(endpoint, messageId);
  }

  function render(endpoints) {
    const none = empty("No endpoints", [link("/endpoints", "Add one"), ", and you can send it this event."]);
    const cards = endpoints.map((endpoint) => deliveryCard(endpoint, inLog, () => send(endpoint)));
    return h("div", { class: "stack" }, cards.length ? cards : card(null, none));
  }

  const unsettled = (endpoints) => resent || endpoints.some(({ delivery }) => isWaiting(delivery));
  return live(() => listEndpoints({ messageId }), render, { poll: unsettled });
}

function deliveryCard(endpoint, inLog, send) {
  const { delivery } = endpoint;
  const label = delivery.attempts.length ? "Resend" : "Send";
  const attributes = {
    class: "small",
    "aria-label": `${label} to ${endpointName(endpoint)}`,
    "data-focus": `resend ${endpoint.subscriptionId}`,
  };
  // A failed event is kept for longer than the others.
  const available = inLog || delivery.detail === "deadLettered";
  const offered = available && delivery.detail !== "queued" && !isUnconfirmed(endpoint);
  const status = [deliveryBadge(delivery), offered && ifWritable(button(label, send, attributes))];
  return h(
    "section",
    { class: "card delivery", "aria-label": endpointName(endpoint) },
    h(
      "div",
      { class: "card-header" },
      h("h2", {}, endpointLink(endpoint)),
      h("div", { class: "row" }, status),
    ),
    padded(attempts(delivery), explanation(delivery)),
  );
}

function attempts({ attempts }) {
  const entry = (attempt) => ({
    tone: toneOf(attempt.outcome),
    title: [h("p", {}, timedAnswer(attempt)), attempt.run in RUNS && badge(RUNS[attempt.run], "info")],
    when: muted(time(attempt.at)),
    details: responseOf(attempt),
  });
  return attempts.length > 0 && timeline("Attempts", attempts.map(entry));
}

function explanation({ detail, heldBy, nextAttemptAt }) {
  const say = (...text) => h("p", { class: "muted" }, text);
  if (heldBy in HOLDS) return say(HOLDS[heldBy]);
  if (nextAttemptAt && Date.parse(nextAttemptAt) > Date.now())
    return say("The next attempt is due ", time(nextAttemptAt), ".");
  return detail in EXPLANATIONS && say(EXPLANATIONS[detail]);
}
