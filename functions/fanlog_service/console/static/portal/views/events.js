// Browsing and searching events. The search is in the address, so it survives a reload and the Back button.

import { idIn } from "../../api/ids.js";
import { addressOf } from "../../ui/address.js";
import { h, uniqueId } from "../../ui/dom.js";
import { unquoted } from "../../ui/filters.js";
import { excerpt, muted, time } from "../../ui/format.js";
import { field, form, input, invalid } from "../../ui/form.js";
import { refresh, SLOW_POLL_SECONDS } from "../../ui/live.js";
import { card, go, link, padded, pageHeader } from "../../ui/page.js";
import { empty } from "../../ui/states.js";
import { pagedTable, pagesOf } from "../../ui/table.js";
import { listEventTypes, senderName, topicPath } from "../session.js";
import { groupsOf } from "./event-types.js";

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
  // The catalogue only gives suggestions.
  const catalogue = await listEventTypes().catch(() => []);
  const list = pagedTable({
    label: "Events",
    poll: true,
    pollSeconds: searching ? SLOW_POLL_SECONDS : undefined,
    loadPage: pagesOf(topicPath("/search"), "messages", {
      query: { clientRef: ref, eventType: type, from: search.from, until: search.until },
    }),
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
    const id = idIn(ref.value, "msg");
    if (id) return go(`/events/${id}`);
    const wanted = {
      ref: unquoted(ref.value),
      type: asListed(unquoted(type.value), names),
      from: validTime(from.value),
      until: validTime(until.value),
    };
    if (wanted.from && wanted.until && wanted.until <= wanted.from)
      throw invalid(until, "it must be after From.");
    const address = addressOf("/events", wanted);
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

/** The catalogue's spelling of a type that was typed in another case. */
const asListed = (type, names) =>
  names.includes(type) ? type : (names.find((name) => name.toLowerCase() === type.toLowerCase()) ?? type);

/** In UTC, or null if it is not a time. */
const validTime = (text) => new Date(text).toJSON();

/** As a datetime-local control takes it. */
function localTime(moment) {
  const date = new Date(moment);
  return new Date(date - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}
