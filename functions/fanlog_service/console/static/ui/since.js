// Choosing a time in the past.

import { h } from "./dom.js";
import { field, input, invalid, select } from "./form.js";

const HOUR_MS = 3_600_000;
const PERIODS = [
  ["1", "An hour ago"],
  ["24", "A day ago"],
  ["72", "3 days ago"],
  ["168", "A week ago"],
  ["all", "The beginning"],
  ["custom", "A date and time…"],
];

/** `initial` is a number of hours, or "all". `value()` is null while no time is chosen. */
export function sinceFields(initial, onchange = () => {}) {
  const opened = Date.now();
  const moment = input({ type: "datetime-local", onchange });
  const momentField = field("Date and time", moment);
  momentField.hidden = true;
  const period = select(PERIODS, initial, {
    onchange() {
      momentField.hidden = period.value !== "custom";
      onchange();
    },
  });

  function value() {
    if (period.value === "custom") return new Date(moment.value).toJSON();
    return new Date(period.value === "all" ? 0 : opened - period.value * HOUR_MS).toJSON();
  }

  function required() {
    if (value() === null) throw invalid(moment, "choose one.");
    return value();
  }

  return { fields: h("div", { class: "pair" }, field("Since", period), momentField), value, required };
}
