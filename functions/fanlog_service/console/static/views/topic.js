import { get } from "../api/client.js";
import { counted, duration, time } from "../ui/format.js";
import { card, copyable, facts, link, padded, pageHeader, refreshButton } from "../ui/page.js";
import { openDeleteTopic } from "./delete-topic.js";
import { messageBrowser } from "./message-browser.js";
import { openNewSubscription } from "./new-subscription.js";
import { openPortalLink } from "./portal-link.js";
import { openPublish } from "./publish.js";
import { topicSubscriptions } from "./subscriptions.js";
import { typeBadge } from "./topics.js";
import { writeButton } from "./write-button.js";

export async function topicView({ topicId }) {
  const topic = await get(`/v1/topics/${topicId}`);
  const browser = messageBrowser(topic);
  const publish = writeButton("Publish", () => openPublish(topic, browser.showNewest), { class: "primary" });
  const subscribe = writeButton("New subscription", () => openNewSubscription(topic), { class: "small" });
  const deletion = writeButton("Delete topic", () => openDeleteTopic(topic), { class: "small" });
  return [
    pageHeader(topic.name, {
      trail: [link("/topics", "Topics")],
      status: typeBadge(topic),
      actions: [refreshButton(), writeButton("Portal link", () => openPortalLink(topic)), publish],
    }),
    card("Subscriptions", topicSubscriptions(topicId), subscribe),
    browser.element,
    card("Settings", padded(settings(topic)), deletion),
  ];
}

function settings({ topicId, partitions, retention, accessPolicy, createdAt }) {
  const limits = [
    duration(retention.maxAgeSeconds),
    retention.maxMessages && `${counted(retention.maxMessages, "message")} a partition`,
    retention.maxBytes && `${counted(retention.maxBytes, "byte")} a partition`,
    retention.untilAcked && "until acknowledged",
  ];
  const allowed = (accounts = []) =>
    accounts.includes("*") ? "Any account" : ["The owner", ...accounts].join(", ");
  return facts({
    Id: copyable(topicId, "topic id"),
    Partitions: partitions,
    Retention: limits.filter(Boolean).join(", or "),
    "May publish": accessPolicy !== null && allowed(accessPolicy.publish),
    "May subscribe": accessPolicy !== null && allowed(accessPolicy.subscribe),
    Created: time(createdAt),
  });
}
