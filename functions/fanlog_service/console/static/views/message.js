// One message, and what became of it at each of its topic's subscriptions.

import { get, nullIfAbsent } from "../api/client.js";
import { pretty } from "../api/json.js";
import { stateBadge } from "../ui/badges.js";
import { h } from "../ui/dom.js";
import { code, muted, NONE, number, time, verbatim } from "../ui/format.js";
import { card, copyable, facts, link, padded, pageHeader, refreshButton } from "../ui/page.js";
import { empty } from "../ui/states.js";
import { pagedTable, pagesOf } from "../ui/table.js";
import { subscriptionName } from "./subscriptions.js";
import { topicLink } from "./topics.js";

export async function messageView({ topicId, messageId }) {
  const [topic, message] = await Promise.all([
    get(`/v1/topics/${topicId}`),
    get(`/v1/topics/${topicId}/messages/${messageId}`),
  ]);
  return [
    pageHeader("Message", { trail: [link("/topics", "Topics"), topicLink(topic)], actions: refreshButton() }),
    card("Content", padded(messageDetails(message))),
    card("Who got it?", deliveries(message)),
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

function deliveries({ topicId, messageId }) {
  const address = ({ subscriptionId }) => `/subscriptions/${subscriptionId}/messages/${messageId}`;
  const complete = async (each) => ({
    ...each,
    delivery: await get(`/v1${address(each)}`).catch(nullIfAbsent),
  });
  const named = (each) =>
    each.delivery ? link(address(each), subscriptionName(each)) : subscriptionName(each);
  const matched = { true: "Matches", false: "Does not match" };
  return pagedTable({
    label: "Deliveries",
    loadPage: pagesOf(`/v1/topics/${topicId}/subscriptions`, "subscriptions", { complete }),
    columns: [
      ["Subscription", named, "wide"],
      ["State", ({ delivery }) => (delivery ? stateBadge(delivery.state) : muted("Another account's"))],
      ["Filter", ({ delivery }) => matched[delivery?.matchesFilter] ?? NONE],
      ["Attempts", ({ delivery }) => delivery?.attempts.length ?? NONE, "end"],
    ],
    whenEmpty: empty("Nobody", "This topic has no subscriptions."),
  });
}
