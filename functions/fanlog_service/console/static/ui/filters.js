// A bar of searches and choices above a list. Their values are kept in the address.

import { currentAddress, keepInAddress } from "./address.js";
import { button } from "./buttons.js";
import { fill, h } from "./dom.js";
import { field, form, input, invalid, select } from "./form.js";
import { localText } from "./moments.js";
import { FIRST_PAGE, keepPosition } from "./position.js";

/** Text without the spaces and quotes that come with it when it is copied from a log or from JSON. */
export const unquoted = (text) =>
  text
    .trim()
    .replace(/^["'`“‘](.*)["'`”’],?$/s, "$1")
    .trim();

/** A filter that applies on Enter. `read(text, control)` gives its value, or throws `invalid(control, ...)`. */
export function textFilter(label, placeholder, read = (text) => text) {
  const control = input({ type: "search", placeholder, maxlength: 2048 });
  return {
    label,
    control,
    show: (value) => (control.value = value),
    read: () => read(unquoted(control.value), control),
  };
}

/** A filter that applies when it is changed. `options` are `[value, label]` pairs, and the first value is "". */
export function choiceFilter(label, options) {
  const control = select(options, "", { onchange: () => control.form.requestSubmit() });
  return {
    label,
    control,
    show: (value) => (control.value = options.some(([known]) => known === value) ? value : ""),
    read: () => control.value,
  };
}

/** The filters `from` and `until`. They show local time, and their values are in UTC, so a link can be shared. */
export function periodFilters() {
  const [from, until] = [momentFilter("From"), momentFilter("Before")];

  function read() {
    if (until.read() && until.read() <= from.read())
      throw invalid(until.control, "it must be later than From.");
    return until.read();
  }

  // An address that was edited by hand must not keep the page from showing.
  function show(value) {
    until.show(value);
    if (until.read() <= from.read()) until.show("");
  }

  return { from, until: { ...until, read, show } };
}

function momentFilter(label) {
  const control = input({ type: "datetime-local", min: "1971-01-01T00:00", max: "2499-12-31T23:59" });
  return {
    label,
    control,
    show: (value) => (control.value = Date.parse(value) ? localText(new Date(value)).slice(0, 16) : ""),
    read: () => new Date(control.value).toJSON() ?? "",
  };
}

/** For a list of attempts. */
export const outcomeFilter = (label) =>
  choiceFilter(label, [
    ["", "All"],
    ["failed", "Failed"],
    ["delivered", "Delivered"],
  ]);

/**
 * `filters` maps parameters of the address to filters, and `listOf(values)` makes the list for their values,
 * which are "" where blank. Gives the `bar`, the `list`, and `clear()`.
 */
export function filteredList(filters, listOf, { submitLabel = "Search" } = {}) {
  const entries = Object.entries(filters);
  const read = () => Object.fromEntries(entries.map(([name, filter]) => [name, filter.read()]));
  const list = h("div");
  const clearButton = button("Clear", () => {
    clear();
    entries[0][1].control.focus();
  });

  function draw(values) {
    clearButton.hidden = !Object.values(values).some(Boolean);
    fill(list, listOf(values));
  }

  function apply() {
    const values = read();
    keepInAddress(values);
    for (const { dataset } of list.querySelectorAll("[data-pages]")) {
      keepPosition(dataset.pages, FIRST_PAGE, { replace: true });
    }
    draw(values);
  }

  function clear() {
    for (const [, filter] of entries) filter.show("");
    element.requestSubmit();
  }

  const fields = entries.map(([, { label, control }]) => field(label, control));
  const element = form({ fields, submitLabel, onSubmit: apply, beside: clearButton, tone: "", inline: true });
  const { parameters } = currentAddress();
  for (const [name, filter] of entries) filter.show(parameters[name] ?? "");
  draw(read());
  return { bar: h("search", { class: "filters" }, element), list, clear };
}
