// Times as people type and paste them.

import { timeText } from "./format.js";

const SECOND_MS = 1000;
const DAYS_BACK = 366;
const DATE = String.raw`(?<date>\d{4}-\d\d-\d\d)`;
const HALF = "(?: ?(?<half>[AP])M)";
const CLOCK = String.raw`(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d)(?:[.,]\d+)?)?${HALF}?`;
const ZONE = String.raw`(?:(?<utc>Z|UTC|GMT)? ?(?:(?<hours>[+-]\d\d):?(?<minutes>\d\d)?(?: [A-Z]{3,5})?)?)`;
const HTTP_DATE = /^(\w{3}, )?\d\d? [A-Z]{3} \d{4} \d\d:\d\d:\d\d (GMT|UTC|[+-]\d{4})$/i;
const WRITTEN = new RegExp(`^${DATE}?[T ]?(?:${CLOCK})? ?${ZONE}$`, "i");

/**
 * The second that a text names, as a Date, or null. It takes ISO 8601, an HTTP date, a time as tables show
 * it, a time of day (its latest occurrence) and Unix time. Without a zone it is local. A minute or a day
 * gives its last second.
 */
export function secondIn(text) {
  const spaced = text.replace(/\s+/g, " ");
  const date = unixTime(spaced) ?? httpTime(spaced) ?? writtenTime(spaced) ?? shownTime(spaced);
  return date && date >= 0 && date.getUTCFullYear() < 2500 ? date : null;
}

/** Local time with its offset, which `secondIn` reads back exactly. */
export function localText(date) {
  const offset = -date.getTimezoneOffset();
  const local = new Date(+date + offset * 60 * SECOND_MS).toISOString().slice(0, 19).replace("T", " ");
  const size = new Date(Math.abs(offset) * 60 * SECOND_MS).toISOString().slice(11, 16);
  return `${local} ${offset < 0 ? "-" : "+"}${size}`;
}

export const secondAfter = (date) => new Date(+date + SECOND_MS);

const unixTime = (text) =>
  /^\d{10}(\d{3}|\.\d+)?$/.test(text) ? new Date(text.slice(0, 10) * SECOND_MS) : null;

function httpTime(text) {
  if (!HTTP_DATE.test(text)) return null;
  const [day] = text.match(/\d\d? \w+ \d{4}/);
  return new Date(`${day} GMT`).getUTCDate() === parseInt(day) ? new Date(text) : null;
}

function writtenTime(text) {
  const parts = text.match(WRITTEN)?.groups;
  if (!parts?.date && !parts?.hour) return null;
  const { date, half, minute = "59", second = "59", utc, hours, minutes = "00" } = parts;
  if (half && parts.hour > 12) return null;
  const hour = half ? String((parts.hour % 12) + (/p/i.test(half) ? 12 : 0)) : (parts.hour ?? "23");
  const zone = hours ? `${hours}:${minutes}` : utc ? "Z" : "";
  const on = (day) => new Date(`${day}T${hour.padStart(2, "0")}:${minute}:${second}${zone}`);
  // A browser takes 30 February for a day in March.
  if (date) return new Date(date).toJSON()?.startsWith(date) ? on(date) : null;
  // The zone may be a day ahead of this one, and the minute that is named may have only just begun.
  const latest = Date.now() + 60 * SECOND_MS;
  const days = [-1, 0, 1, 2].map((count) => localText(daysAgo(count)).slice(0, 10));
  return days.map(on).find((each) => each <= latest) ?? null;
}

// A table's times have no year and are in the user's language, so each recent day is tried.
function shownTime(text) {
  const clock = text.match(/(\d\d)[:.](\d\d)[:.](\d\d)/);
  if (!clock) return null;
  for (let count = 0; count <= DAYS_BACK; count++) {
    const date = daysAgo(count);
    date.setHours(...clock.slice(1), 0);
    if (timeText(date).replace(/\s+/g, " ").toLowerCase() === text.toLowerCase()) return date;
  }
  return null;
}

function daysAgo(count) {
  const date = new Date();
  date.setDate(date.getDate() - count);
  return date;
}
