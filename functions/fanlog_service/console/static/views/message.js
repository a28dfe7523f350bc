// One message, and what became of it at each of its topic's subscriptions.

import { get, nullIfAbsent } from "../api/client.js";
import { pretty } from "../api/json.js";
import { isWaiting } from "../api/status.js";
import { badge } from "../ui/badges.js";
import { h } from "../ui/dom.js";
import { code, muted, NONE, number, time, verbatim } from "../ui/format.js";
import { live } from "../ui/live.js";
import { card, copyable, facts, link, padded, pageHeader, refreshButton } from "../ui/page.js";
import { empty } from "../ui/states.js";
import { pagedTable } from "../ui/table.js";
import { searchableSubscriptions, subscriptionName } from "./subscriptions.js";
import { topicLink } from "./topics.js";

const ANSWERS = {
  delivered: ["Delivered", "good"],
  queued: ["Queued", "info"],
  retrying: ["Retrying", "warn"],
  deadLettered: ["Dead-lettered", "bad"],
  filteredOut: ["Filtered out", "plain", "Does not match the filter"],
  beforeSubscription: ["Not sent", "plain", "Published before the subscription started"],
  dropped: ["Dropped", "warn", "The backlog was at its limit"],
  unknown: ["Not known", "plain", "The records do not say"],
};
const HOLDS = {
  paused: "The subscription is paused",
  disabled: "The subscription is disabled",
  breaker: "Held back while the endpoint fails",
};

export const messageAddress = ({ topicId, messageId }) => `/topics/${topicId}/messages/${messageId}`;
export const messageLink = (message) => link(messageAddress(message), code(message.messageId));

export async function messageView({ topicId, messageId }) {
  // The topic gives only its name, so the page can do without it.
  const topic = await get(`/v1/topics/${topicId}`).catch(() => ({ topicId, name: topicId }));
  const content = live(
    () => get(`/v1${messageAddress({ topicId, messageId })}`).catch(nullIfAbsent),
    (message) =>
      message
        ? padded(messageDetails(message))
        : empty("Not in the topic's log", [code(messageId), " has expired, or never was in it."]),
  );
  return [
    pageHeader("Message", { trail: [link("/topics", "Topics"), topicLink(topic)], actions: refreshButton() }),
    card("Content", content),
    card("Who got it?", deliveries(topicId, messageId)),
  ];
}

export function messageDetails({ messageId, publishedAt, partition, offset, groupId, subject, ...content }) {
  return [
    facts({
      Id: copyable(messageId, "message id"),
      Published: time(publishedAt),
      Position: offset !== undefined && `Partition ${partition}, offset ${number(offset)}`,
      "Event type": content.eventType ? code(content.eventType) : false,
      "Client reference": content.clientRef ?? false,
      Group: groupId ?? false,
      Subject: subject ?? false,
    }),
    h("h3", {}, content.bodyEncoding ? "Body (base64)" : "Body"),
    verbatim(content.body),
    Object.keys(content.attributes).length > 0 && [
      h("h3", {}, "Attributes"),
      verbatim(pretty(content.attributes)),
    ],
  ];
}

function deliveries(topicId, messageId) {
  const named = (each) =>
    each.delivery
      ? link(`/subscriptions/${each.subscriptionId}/messages/${messageId}`, subscriptionName(each))
      : subscriptionName(each);
  const unsettled = ({ delivery }) => delivery && isWaiting(delivery);
  const columns = [
    ["Subscription", named, "wide"],
    ["State", ({ delivery }) => (delivery ? answerBadge(delivery) : muted("Another account's"))],
    ["Why", (each) => each.delivery && muted(reasonOf(each))],
    ["Attempts", ({ delivery }) => delivery?.attempts.length ?? NONE, "end"],
  ];
  return searchableSubscriptions(topicId, { messageId }, (loadPage, noMatch) =>
    pagedTable({
      label: "Deliveries",
      poll: ({ items }) => items.some(unsettled),
      loadPage,
      columns,
      whenEmpty: noMatch ?? empty("Nobody", "This topic has no subscriptions."),
    }),
  );
}

function answerBadge({ detail }) {
  const [label, tone] = ANSWERS[detail];
  return badge(label, tone);
}

function reasonOf({ health, delivery: { detail, heldBy, nextAttemptAt } }) {
  if (heldBy) return HOLDS[heldBy];
  if (health === "pending") return "The endpoint has not confirmed";
  if (nextAttemptAt)
    return Date.parse(nextAttemptAt) > Date.now() ? ["Next attempt ", time(nextAttemptAt)] : "Due now";
  return ANSWERS[detail][2];
}
