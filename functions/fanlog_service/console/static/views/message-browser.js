// A topic's log, newest first, one partition at a time.

import { get } from "../api/client.js";
import { fill, h } from "../ui/dom.js";
import { code, excerpt, number, time } from "../ui/format.js";
import { field, form, ID, input, invalid, select } from "../ui/form.js";
import { card, go, link } from "../ui/page.js";
import { empty } from "../ui/states.js";
import { PAGE_SIZE, pagedTable } from "../ui/table.js";

export function messageBrowser({ topicId, partitions }) {
  const list = h("div");
  const numbers = Array.from({ length: partitions }, (_, number) => [number, number]);
  const partition = select(numbers, 0, { onchange: () => showNewest() });

  function showNewest(chosen = partition.value) {
    partition.value = chosen;
    fill(list, messagesTable(topicId, chosen));
  }

  showNewest();
  const actions = [
    partitions > 1 && field("Partition", partition),
    messageFinder(`/topics/${topicId}`, "Find"),
  ];
  return { element: card("Messages", list, actions), showNewest };
}

/** Asks for a message's id, and opens that message under the topic or subscription at `address`. */
export function messageFinder(address, submitLabel) {
  const id = input({ required: true });

  function onSubmit() {
    if (!ID.test(id.value.trim())) throw invalid(id, "it has only letters, digits, - and _.");
    go(`${address}/messages/${id.value.trim()}`);
  }

  return form({ fields: field("Message id", id), submitLabel, onSubmit, tone: "", inline: true });
}

function messagesTable(topicId, partition) {
  return pagedTable({
    label: "Messages",
    poll: true,
    loadPage: (before) => readBackwards(`/v1/topics/${topicId}/messages`, partition, before),
    columns: [
      ["Offset", (message) => number(message.offset), "end"],
      ["Published", (message) => time(message.publishedAt)],
      ["Message", ({ messageId }) => link(`/topics/${topicId}/messages/${messageId}`, code(messageId))],
      ["Body", (message) => [labels(message), excerpt(message.body)], "wide"],
    ],
    whenEmpty: empty("No messages in this partition", "What is published appears here within a few seconds."),
  });
}

function labels({ eventType, clientRef }) {
  const text = [eventType, clientRef].filter(Boolean).join(" · ");
  return text ? h("small", { class: "clip muted" }, text) : null;
}

// The log reads forwards only, and a reply may stop short at its byte limit.
async function readBackwards(path, partition, before) {
  const { earliestOffset, endOffset } = await get(path, { partition, limit: 1 });
  const stop = before ?? endOffset;
  const start = Math.max(earliestOffset, stop - PAGE_SIZE);
  const messages = [];
  for (let offset = start; offset < stop;) {
    const page = await get(path, { partition, offset, limit: stop - offset });
    messages.push(...page.messages.filter((message) => message.offset < stop));
    offset = page.nextOffset > offset ? page.nextOffset : stop;
  }
  return { items: messages.reverse(), next: start > earliestOffset ? start : null };
}
