// Choosing which events an endpoint gets.

import { h, uniqueId } from "../../ui/dom.js";
import { code } from "../../ui/format.js";
import { choice, field, fieldset, input, invalid } from "../../ui/form.js";
import { disclosure, exampleOf, filterField, groupsOf } from "./event-types.js";

/** `chosen` and what `read` gives are lists of names and prefixes, or null for all events. */
export function eventTypePicker(catalogue, chosen) {
  const boxes = new Map();

  function checkbox(pattern) {
    boxes.set(pattern, h("input", { type: "checkbox", checked: chosen?.includes(pattern) }));
    return boxes.get(pattern);
  }

  function typeRow(type) {
    const row = choice(checkbox(type.name), code(type.name), type.description);
    const example = exampleOf(type);
    if (example) row.append(disclosure("Example", type, example));
    return row;
  }

  const rows = new Map(catalogue.map((type) => [type, typeRow(type)]));
  const groups = groupsOf(catalogue).map(([prefix, types]) => {
    const members = types.map((type) => rows.get(type));
    if (!prefix) return h("div", { class: "group" }, members);
    const whole = checkbox(`${prefix}.*`);
    coverWith(
      whole,
      types.map(({ name }) => boxes.get(name)),
    );
    const label = choice(whole, [`All ${prefix} events`], "Including types that are added later.");
    return h("div", { class: "group" }, label, h("div", { class: "members" }, members));
  });

  const unlisted = input({ value: chosen?.filter((pattern) => !boxes.has(pattern)).join(", ") });
  const list = h(
    "div",
    { class: "stack picker", hidden: chosen === null },
    catalogue.length > 0 && [filterField(rows), h("div", { class: "options" }, groups)],
    field(
      catalogue.length ? "Other types" : "Types",
      unlisted,
      "Names or prefixes, with commas between. A prefix ends in .* and covers every type under it.",
    ),
  );

  const name = uniqueId();
  const onchange = () => (list.hidden = all.checked);
  const all = h("input", { type: "radio", name, onchange, checked: chosen === null });
  const some = h("input", { type: "radio", name, onchange, checked: chosen !== null });

  function read() {
    if (all.checked) return null;
    const ticked = [...boxes].filter(([, box]) => box.checked && !box.disabled).map(([pattern]) => pattern);
    const patterns = new Set([...ticked, ...unlisted.value.split(/[\s,]+/).filter(Boolean)]);
    if (patterns.size === 0) throw invalid(some, "choose at least one.");
    return [...patterns];
  }

  const fields = fieldset("Event types", choice(all, "All events"), choice(some, "Only some types"), list);
  return { fields, read };
}

/** While `whole` is ticked, its members show as ticked and cannot be changed. */
function coverWith(whole, members) {
  function cover() {
    for (const member of members) member.checked = member.disabled = whole.checked;
  }
  whole.addEventListener("change", cover);
  if (whole.checked) cover();
}
