import { post } from "../api/client.js";
import { badge } from "../ui/badges.js";
import { openForm } from "../ui/dialog.js";
import { code, duration, time } from "../ui/format.js";
import { field, input, select } from "../ui/form.js";
import { card, go, link, pageHeader, refreshButton } from "../ui/page.js";
import { empty } from "../ui/states.js";
import { pagedTable, pagesOf } from "../ui/table.js";
import { writeButton } from "./write-button.js";

const DAY_SECONDS = 86_400;
const TYPES = [
  ["standard", "Standard: any order, at any rate"],
  ["fifo", "FIFO: in order within each group"],
];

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

function openNewTopic() {
  const name = input({ required: true, maxlength: 128, placeholder: "orders" });
  const type = select(TYPES);
  const partitions = input({ type: "number", min: 1, max: 256 });
  const days = input({ type: "number", min: 1, max: 365, value: 7, required: true });
  openForm("New topic", {
    fields: [
      field("Name", name, "Letters, digits, dots, hyphens and underscores."),
      field("Type", type),
      field("Partitions", partitions, "Fixed at creation. Blank is 1 for standard and 8 for FIFO."),
      field("Retention in days", days),
    ],
    submitLabel: "Create topic",
    submit: () =>
      post("/v1/topics", {
        name: name.value.trim(),
        type: type.value,
        partitions: partitions.valueAsNumber || undefined,
        retention: { maxAgeSeconds: days.valueAsNumber * DAY_SECONDS },
      }),
    done: (topic) => go(`/topics/${topic.topicId}`),
  });
}
