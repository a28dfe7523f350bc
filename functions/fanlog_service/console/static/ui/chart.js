// Counts over time, as stacked bars.

import { h } from "./dom.js";
import { counted, duration, number, time, timeText } from "./format.js";

const BARS = 40;
const STEPS_SECONDS = [1, 2, 5, 15, 30, 60, 300, 900, 1800, 3600, 10_800, 21_600];
const PERCENT_IN_GAPS = 24;

/**
 * `series` maps the counts that each bucket has to their names, from the bottom of a bar up. A bucket also
 * has a `label`. `subject` says what is counted, and `ends` are the first and last marks of the axis.
 */
export function stackedBars({ series, buckets, subject, note, ends }) {
  const keys = Object.keys(series);
  const sum = (counts) => counts.reduce((total, count) => total + count, 0);
  const tallest = Math.max(1, ...buckets.map((bucket) => sum(keys.map((key) => bucket[key]))));
  const totals = Object.fromEntries(keys.map((key) => [key, sum(buckets.map((bucket) => bucket[key]))]));
  const stated = (counts, key) => `${number(counts[key])} ${series[key]}`;
  const described = (label, counts) => `${label}: ${keys.map((key) => stated(counts, key)).join(", ")}`;

  function bar(bucket) {
    const parts = keys.map((key) => {
      const part = h("div", { class: key });
      part.style.height = `${(100 * bucket[key]) / tallest}%`;
      return part;
    });
    return h("div", { title: described(bucket.label, bucket) }, parts.reverse());
  }

  const summary = described(subject, totals);
  const bars = h("div", { class: "bars", role: "img", "aria-label": summary }, buckets.map(bar));
  bars.style.gap = `${PERCENT_IN_GAPS / buckets.length}%`;
  const legend = keys.map((key) => h("span", { class: `key ${key}` }, stated(totals, key)));
  return h(
    "figure",
    { class: "chart" },
    h("figcaption", { class: "row" }, legend, h("span", { class: "muted" }, note)),
    h("div", { class: "scale", "aria-hidden": "true" }, h("span", {}, number(tallest)), h("span", {}, 0)),
    bars,
    h("div", { class: "axis" }, ends),
  );
}

export function attemptsChart(attempts) {
  const { step, buckets } = bucketed(attempts);
  const count = counted(attempts.length, "attempt");
  return stackedBars({
    series: { delivered: "delivered", failed: "failed" },
    buckets,
    subject: `The last ${count}`,
    note: `Last ${count} · ${duration(step)} per bar`,
    ends: [time(buckets[0].start), time(buckets.at(-1).start)],
  });
}

/** The finest buckets that hold every attempt, ending at the newest. */
function bucketed(attempts) {
  const seconds = attempts.map((attempt) => Date.parse(attempt.at) / 1000);
  const newest = Math.max(...seconds);
  const span = newest - Math.min(...seconds);
  const step = STEPS_SECONDS.find((each) => span <= each * (BARS - 1)) ?? Math.ceil(span / (BARS - 1));
  const first = Math.floor(newest / step) - (BARS - 1);
  const buckets = Array.from({ length: BARS }, (_, index) => {
    const start = (first + index) * step * 1000;
    return { start, label: timeText(start), delivered: 0, failed: 0 };
  });
  attempts.forEach(
    ({ outcome }, index) => (buckets[Math.floor(seconds[index] / step) - first][outcome] += 1),
  );
  return { step, buckets };
}
