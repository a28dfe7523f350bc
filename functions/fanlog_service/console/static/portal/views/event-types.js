// The catalogue of event types.

import { indented } from "../../api/json.js";
import { keepInAddress } from "../../ui/address.js";
import { h } from "../../ui/dom.js";
import { code, verbatim } from "../../ui/format.js";
import { input } from "../../ui/form.js";
import { card, link, pageHeader } from "../../ui/page.js";
import { empty } from "../../ui/states.js";
import { listEventTypes, senderName } from "../session.js";

const FILTERED_FROM = 8;

export async function eventTypesView({ search }) {
  const catalogue = await listEventTypes();
  const about = `The kinds of event that ${senderName()} can send you.`;
  if (catalogue.length === 0) {
    const none = empty("No event types are listed", [
      "See ",
      link("/events", "Events"),
      " for what is being sent.",
    ]);
    return [pageHeader("Event types", { about }), card(null, none)];
  }
  const rows = new Map(catalogue.map((type) => [type, entry(type)]));
  const group = ([prefix, types]) =>
    h(
      "div",
      { class: "group" },
      card(
        prefix || "General",
        types.map((type) => rows.get(type)),
      ),
    );
  const groups = h("div", { class: "stack options" }, groupsOf(catalogue).map(group));
  const onChange = (text) => keepInAddress({ search: text }, { replace: true });
  return [
    pageHeader("Event types", { about, actions: filterField(rows, { initial: search, onChange }) }),
    groups,
  ];
}

function entry(type) {
  const [example, schema] = [exampleOf(type), asText(type.schema)];
  const recent = link(`/events?type=${encodeURIComponent(type.name)}`, "Recent events");
  recent.ariaLabel = `Recent events of ${type.name}`;
  return h(
    "article",
    { class: "event-type" },
    h("div", { class: "row spread" }, h("h3", {}, code(type.name)), recent),
    h("p", { class: "muted" }, type.description),
    h(
      "div",
      { class: "row" },
      example && disclosure("Example", type, example),
      schema && disclosure("Schema", type, schema),
    ),
  );
}

const asText = (value) => (value === null || value === undefined ? null : indented(JSON.stringify(value)));

export const exampleOf = (type) => asText(type.example);

export const disclosure = (label, { name }, text) =>
  h("details", {}, h("summary", { "aria-label": `${label} of ${name}` }, label), verbatim(text));

/** `[prefix, types]` by what precedes the first dot. Names with no dot have the prefix "". */
export const groupsOf = (catalogue) => [
  ...Map.groupBy(catalogue, ({ name }) => name.slice(0, Math.max(0, name.indexOf(".")))),
];

/** Hides those of `rows`, which maps types to elements, that do not match. A short list needs none. */
export function filterField(rows, { initial, onChange } = {}) {
  if (rows.size < FILTERED_FROM) return null;

  function oninput({ target }) {
    narrowTo(target.value);
    onChange?.(target.value.trim());
  }

  function narrowTo(text) {
    const wanted = text.trim().toLowerCase();
    for (const [{ name, description }, row] of rows) {
      row.hidden = !`${name} ${description}`.toLowerCase().includes(wanted);
    }
    const shown = new Set(
      [...rows.values()].filter((row) => !row.hidden).map((row) => row.closest(".group")),
    );
    for (const row of rows.values()) row.closest(".group").hidden = !shown.has(row.closest(".group"));
    nothing.textContent = shown.size ? "" : "No type matches.";
  }

  // Enter would submit the form that the list is part of.
  const onkeydown = (event) => event.key === "Enter" && event.preventDefault();
  const nothing = h("small", { class: "muted", role: "status" });
  const attributes = { type: "search", placeholder: "Filter", "aria-label": "Filter event types" };
  if (initial) narrowTo(initial);
  return h("div", { class: "filter" }, input({ ...attributes, value: initial, oninput, onkeydown }), nothing);
}
