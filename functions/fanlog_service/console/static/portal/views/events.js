// Browsing and searching events. The search is in the address, so it survives a reload and the Back button.

import { get } from "../../api/client.js";
import { h, uniqueId } from "../../ui/dom.js";
import { excerpt, muted, time } from "../../ui/format.js";
import { field, form, input, invalid } from "../../ui/form.js";
import { refresh } from "../../ui/live.js";
import { card, go, link, padded, pageHeader } from "../../ui/page.js";
import { empty } from "../../ui/states.js";
import { PAGE_SIZE, pagedTable } from "../../ui/table.js";
import { listEventTypes, senderName, topicPath } from "../session.js";
import { groupsOf } from "./event-types.js";

const EVENT_ID = /^msg_[0-9a-f]{28}$/;
const PAGES_PER_LOAD = 5;

export const eventName = ({ eventType }) => eventType ?? "Event";

const nameLink = (event) => link(`/events/${event.messageId}`, event.eventType ?? event.messageId);

export const eventLink = (event) =>
  h(
    "span",
    { class: "clip" },
    nameLink(event),
    event.clientRef && [" ", h("bdi", { class: "muted" }, event.clientRef)],
  );

export async function eventsView({ ref, type, from, until }) {
  const search = { ref, type, from: validTime(from), until: validTime(until) };
  const searching = Object.values(search).some(Boolean);
  const catalogue = await listEventTypes();
  const list = pagedTable({
    label: "Events",
    loadPage: searchPages({ clientRef: ref, eventType: type, from: search.from, until: search.until }),
    columns: [
      ["Type", (event) => h("span", { class: "clip" }, nameLink(event)), "lead"],
      ["Reference", (event) => h("bdi", { class: "clip" }, event.clientRef)],
      ["Payload", (event) => muted(excerpt(event.body)), "wide optional"],
      ["Created", (event) => muted(time(event.publishedAt))],
    ],
    whenEmpty: searching
      ? empty("No events match", "A reference must match exactly. Events are kept for a limited time.")
      : empty("No events yet", `They are listed here as ${senderName()} sends them.`),
  });
  return [
    pageHeader("Events", {
      about: "Newest first. Open one to see what each endpoint answered.",
    }),
    card(null, padded(h("search", {}, searchForm(search, catalogue, searching)))),
    card(null, list),
  ];
}

/** A `loadPage` that goes on past empty pages for a while. `keep` narrows each page further. */
export function searchPages(query, keep = (events) => events) {
  return async (pageToken) => {
    let page = { items: [], next: pageToken };
    for (let loaded = 0; loaded < PAGES_PER_LOAD; loaded++) {
      const found = await get(topicPath("/search"), { pageSize: PAGE_SIZE, ...query, pageToken: page.next });
      page = { items: await keep(found.messages), next: found.nextPageToken };
      if (page.items.length > 0 || page.next === null) break;
    }
    return page;
  };
}

function searchForm(search, catalogue, searching) {
  const prefixes = groupsOf(catalogue).flatMap(([prefix]) => (prefix ? [`${prefix}.*`] : []));
  const names = [...prefixes, ...catalogue.map(({ name }) => name)].sort();
  const suggestions = h(
    "datalist",
    { id: uniqueId() },
    names.map((value) => h("option", { value })),
  );
  const ref = input({ value: search.ref, maxlength: 256, placeholder: "Or an event's id" });
  const type = input({ value: search.type, list: suggestions.id, placeholder: "Any" });
  const [from, until] = [search.from, search.until].map((moment) =>
    input({ type: "datetime-local", value: moment && localTime(moment) }),
  );

  function onSubmit() {
    if (EVENT_ID.test(ref.value.trim())) return go(`/events/${ref.value.trim()}`);
    const wanted = {
      ref: ref.value.trim(),
      type: type.value.trim(),
      from: validTime(from.value),
      until: validTime(until.value),
    };
    if (wanted.from && wanted.until && wanted.until <= wanted.from)
      throw invalid(until, "it must be after From.");
    const address = `/events?${new URLSearchParams(Object.entries(wanted).filter(([, value]) => value))}`;
    return location.hash === `#${address}` ? refresh() : go(address);
  }

  return form({
    fields: [
      field("Reference", ref),
      field("Event type", type),
      field("From", from),
      field("Until", until),
      suggestions,
    ],
    submitLabel: "Search",
    beside: searching && link("/events", "Clear"),
    onSubmit,
    inline: true,
  });
}

/** In UTC, or null if it is not a time. */
const validTime = (text) => new Date(text).toJSON();

/** As a datetime-local control takes it. */
function localTime(moment) {
  const date = new Date(moment);
  return new Date(date - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}
