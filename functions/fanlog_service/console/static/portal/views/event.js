// One event: its payload, and what every endpoint answered.

import { get, nullIfAbsent } from "../../api/client.js";
import { indented, pretty } from "../../api/json.js";
import { toneOf } from "../../ui/badges.js";
import { button, copyButton } from "../../ui/buttons.js";
import { h } from "../../ui/dom.js";
import { muted, time, verbatim } from "../../ui/format.js";
import { live } from "../../ui/live.js";
import { card, columns, copyable, facts, link, padded, pageHeader, timeline } from "../../ui/page.js";
import { empty } from "../../ui/states.js";
import { endpointPath, ifWritable, listEndpoints, topicPath } from "../session.js";
import { responseOf, timedAnswer } from "./attempts.js";
import { endpointLink, endpointName } from "./endpoints.js";
import { eventName } from "./events.js";
import { resend } from "./recover.js";
import { deliveryBadge, isStopped, isUnconfirmed } from "./status.js";

const EXPLANATIONS = {
  deadLettered: "It is no longer being retried, and is kept until it is resent.",
  queued: "It is waiting its turn.",
  retrying: "It is on its way.",
  filteredOut: "This endpoint was not set to receive this event.",
  beforeSubscription: "It happened before this endpoint was confirmed.",
  dropped: "Too many events were already waiting for this endpoint.",
  unknown: "There is no record of what became of it.",
};

export async function eventView({ messageId }) {
  const [event, endpoints] = await Promise.all([
    get(topicPath(`/messages/${messageId}`)).catch(nullIfAbsent),
    listEndpoints(),
  ]);
  const deliveries = endpoints.length
    ? endpoints.map((endpoint) => deliveryCard(endpoint, messageId, event !== null))
    : card(null, empty("No endpoints", [link("/endpoints", "Add one"), ", and you can send it this event."]));
  const gone = empty("This event is not available", "Events are kept for a limited time. Check its id, too.");
  return [
    pageHeader(eventName(event ?? {}), { trail: [link("/events", "Events")] }),
    columns(
      h("div", { class: "stack" }, event ? content(event) : card(null, gone)),
      h("div", { class: "stack" }, deliveries),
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

function deliveryCard(endpoint, messageId, inLog) {
  const path = endpointPath(endpoint, `/messages/${messageId}`);
  let resent = false;

  function send() {
    resent = true;
    return resend(endpoint, messageId);
  }

  function render(delivery) {
    const label = delivery.attempts.length ? "Resend" : "Send";
    const attributes = {
      class: "small",
      "aria-label": `${label} to ${endpointName(endpoint)}`,
      "data-focus": "resend",
    };
    // A failed event is kept for longer than the others.
    const available = inLog || delivery.detail === "deadLettered";
    const offered = available && delivery.detail !== "queued" && !isUnconfirmed(endpoint);
    return [
      h(
        "div",
        { class: "card-header" },
        h("h2", {}, endpointLink(endpoint)),
        h(
          "div",
          { class: "row" },
          deliveryBadge(delivery),
          offered && ifWritable(button(label, send, attributes)),
        ),
      ),
      padded(attempts(delivery), explanation(delivery, endpoint)),
    ];
  }

  const unsettled = ({ detail }) => resent || detail === "queued" || detail === "retrying";
  const region = live(() => get(path), render, { poll: unsettled });
  return h("section", { class: "card delivery", "aria-label": endpointName(endpoint) }, region);
}

function attempts({ attempts }) {
  const entry = (attempt) => ({
    tone: toneOf(attempt.outcome),
    title: h("p", {}, timedAnswer(attempt)),
    when: muted(time(attempt.at)),
    details: responseOf(attempt),
  });
  return attempts.length > 0 && timeline("Attempts", attempts.map(entry));
}

function explanation({ detail, nextAttemptAt }, endpoint) {
  const say = (...text) => h("p", { class: "muted" }, text);
  const waiting = detail === "queued" || detail === "retrying";
  if (waiting && isStopped(endpoint)) return say("It will be sent when the endpoint is resumed.");
  if (waiting && nextAttemptAt) return say("The next attempt is due ", time(nextAttemptAt), ".");
  return detail in EXPLANATIONS && say(EXPLANATIONS[detail]);
}
