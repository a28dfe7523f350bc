// A topic's log: all its partitions together, newest first.

import { fitsLabel, idIn } from "../api/ids.js";
import { h } from "../ui/dom.js";
import { filteredList, textFilter } from "../ui/filters.js";
import { excerpt, number, time } from "../ui/format.js";
import { invalid } from "../ui/form.js";
import { pollFaster, SLOW_POLL_SECONDS } from "../ui/live.js";
import { localText, secondAfter, secondIn } from "../ui/moments.js";
import { card } from "../ui/page.js";
import { empty } from "../ui/states.js";
import { pagedTable, pageOfOne, pagesOf } from "../ui/table.js";
import { messageLink } from "./message.js";

// Each load reads every partition.
const MANY_PARTITIONS = 16;

export function messageBrowser(topic) {
  const filters = { at: timeFilter(), ref: textFilter("Message id or client reference") };
  const { bar, list, clear } = filteredList(filters, (values) => messagesTable(topic, values));

  function showNewest() {
    clear();
    pollFaster();
  }

  return { element: card("Messages", [bar, list]), showNewest };
}

/** The address holds UTC, so that a link means the same second in every zone. */
function timeFilter() {
  const example = localText(new Date()).slice(0, 19);
  const filter = textFilter("Jump to time", example, (text, control) => {
    if (!text) return "";
    const second = secondIn(text);
    if (!second) throw invalid(control, `give a local time such as ${example}, or an ISO 8601 time.`);
    return second.toISOString();
  });

  function show(value) {
    const second = secondIn(value);
    filter.show(second ? localText(second) : "");
  }

  return { ...filter, show };
}

function messagesTable({ topicId, partitions }, { at, ref }) {
  const position = ({ partition, offset }) =>
    offset === undefined ? "" : `${partition} / ${number(offset)}`;
  const list = pagedTable({
    label: "Messages",
    // Only the newest page of the whole log changes.
    poll: (page) => !at && !ref && page.position.token === null,
    pollSeconds: partitions > MANY_PARTITIONS ? SLOW_POLL_SECONDS : undefined,
    loadPage: logPages(topicId, at, ref),
    isMarked: ({ publishedAt }) => at !== "" && secondIn(publishedAt).toISOString() === at,
    columns: [
      ["Published", (message) => time(message.publishedAt)],
      ["Message", messageLink],
      ["Body", (message) => [labels(message), excerpt(message.body)], "wide"],
      ["Partition / offset", position, "end"],
    ],
    whenEmpty: nothingFound(at, ref),
  });
  const jumped = at !== "" && !idIn(ref, "msg");
  return [jumped && h("p", { class: "list-note" }, "Published at ", time(at), " (shaded) or before."), list];
}

function logPages(topicId, at, ref) {
  const id = idIn(ref, "msg");
  if (id) return pageOfOne(`/v1/topics/${topicId}/messages/${id}`);
  if (!fitsLabel(ref)) return () => ({ items: [], next: null });
  const until = at && secondAfter(new Date(at)).toISOString();
  return pagesOf(`/v1/topics/${topicId}/search`, "messages", { query: { until, clientRef: ref } });
}

function nothingFound(at, ref) {
  if (ref) return empty("No message matches", "A client reference must match exactly, in the same case.");
  if (at) return empty("No messages that early", "The log holds none from this time or before it.");
  return empty("No messages", "What is published appears here within a few seconds.");
}

function labels({ eventType, clientRef }) {
  const text = [eventType, clientRef].filter(Boolean).join(" · ");
  return text ? h("small", { class: "clip muted" }, text) : null;
}
