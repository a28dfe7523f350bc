import { badge } from "../ui/badges.js";
import { code, duration, time } from "../ui/format.js";
import { card, link, pageHeader, refreshButton } from "../ui/page.js";
import { empty } from "../ui/states.js";
import { pagedTable, pagesOf } from "../ui/table.js";
import { openNewTopic } from "./new-topic.js";
import { writeButton } from "./write-button.js";

export const topicLink = (topic) => link(`/topics/${topic.topicId}`, topic.name);
export const typeBadge = (topic) => (topic.type === "fifo" ? badge("FIFO", "info") : badge("Standard"));

export function topicsView() {
  const list = pagedTable({
    label: "Topics",
    loadPage: pagesOf("/v1/topics", "topics"),
    columns: [
      ["Name", topicLink, "wide"],
      ["Type", typeBadge],
      ["Partitions", (topic) => topic.partitions, "end"],
      ["Retention", (topic) => duration(topic.retention.maxAgeSeconds), "end"],
      ["Id", (topic) => code(topic.topicId)],
      ["Created", (topic) => time(topic.createdAt)],
    ],
    whenEmpty: empty("No topics yet", "Create a topic, subscribe an endpoint to it, and publish a message."),
  });
  const about = "Publishers send messages to a topic, which keeps them in a log and fans them out.";
  const actions = [refreshButton(), writeButton("New topic", openNewTopic, { class: "primary" })];
  return [pageHeader("Topics", { about, actions }), card(null, list)];
}
