import { idIn } from "../api/ids.js";
import { badge } from "../ui/badges.js";
import { filteredList, textFilter } from "../ui/filters.js";
import { code, duration, time } from "../ui/format.js";
import { card, link, pageHeader, refreshButton } from "../ui/page.js";
import { empty } from "../ui/states.js";
import { pagedTable, pageOfOne, pagesOf } from "../ui/table.js";
import { openNewTopic } from "./new-topic.js";
import { writeButton } from "./write-button.js";

export const topicLink = (topic) => link(`/topics/${topic.topicId}`, topic.name);

/** For something that carries its topic's id and name. The name is null once the topic is gone or hidden. */
export const linkToTopicOf = ({ topicId, topicName }) =>
  topicName ? topicLink({ topicId, name: topicName }) : topicId;

export const typeBadge = (topic) => (topic.type === "fifo" ? badge("FIFO", "info") : badge("Standard"));
export const newTopicButton = () => writeButton("New topic", openNewTopic, { class: "primary" });

export function topicsView() {
  const { bar, list } = filteredList({ search: textFilter("Name or id", "Any part of a name") }, topicsTable);
  const about = "Publishers send messages to a topic, which keeps them in a log and fans them out.";
  return [
    pageHeader("Topics", { about, actions: [refreshButton(), newTopicButton()] }),
    card(null, [bar, list]),
  ];
}

/** A `loadPage` for the topic whose id is in the text, or else those whose names hold it. */
export function topicPages(search) {
  const id = idIn(search, "top");
  return id ? pageOfOne(`/v1/topics/${id}`) : pagesOf("/v1/topics", "topics", { query: { search } });
}

function topicsTable({ search }) {
  return pagedTable({
    label: "Topics",
    loadPage: topicPages(search),
    columns: [
      ["Name", topicLink, "wide"],
      ["Type", typeBadge],
      ["Partitions", (topic) => topic.partitions, "end"],
      ["Retention", (topic) => duration(topic.retention.maxAgeSeconds), "end"],
      ["Id", (topic) => code(topic.topicId)],
      ["Created", (topic) => time(topic.createdAt)],
    ],
    whenEmpty: search
      ? empty("No topic matches", "None has this id, or this text in its name.")
      : empty("No topics yet", "Create a topic, subscribe an endpoint to it, and publish a message."),
  });
}
