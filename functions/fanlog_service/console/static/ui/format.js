// Values as people read them.

import { h } from "./dom.js";

export const NONE = "—";

const UNITS = Object.entries({ d: 86_400, h: 3600, min: 60, s: 1 });
const MOMENT = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  hourCycle: "h23",
});

export const number = (value) => value.toLocaleString();
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** A count that may have stopped early: "1,000+". */
export const atLeast = (count, capped) => `${number(count)}${capped ? "+" : ""}`;

export const percent = (rate) => (rate === null ? NONE : `${+(rate * 100).toFixed(2)}%`);
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** One of the API's own words: "retriesExhausted" is "Retries exhausted". */
export const words = (term) => capitalised(term.replace(/([a-z])([A-Z])/g, "$1 $2").toLowerCase());

export function duration(seconds) {
  const [unit, size] = UNITS.find(([, size]) => seconds >= size) ?? UNITS.at(-1);
  return `${+(seconds / size).toFixed(1)} ${unit}`;
}

export const timeText = (date) => MOMENT.format(date);

/** In the browser's time zone, with UTC on hover. */
export function time(moment) {
  const date = new Date(moment);
  return h("time", { datetime: date.toISOString(), title: date.toISOString() }, timeText(date));
}

export const code = (text) => h("code", {}, text);
export const muted = (...content) => h("span", { class: "muted" }, content);

/** The start of a text, on one line. */
export const excerpt = (text) => h("code", { class: "clip" }, text.slice(0, 200));

/** All of a text, exactly as it is. It takes focus so that it can be scrolled by keyboard. */
export const verbatim = (text) => (text ? h("pre", { tabindex: 0 }, text) : h("p", {}, muted("Empty")));
