// A route's daily report: a chart by day, and a table by country.

import { get } from "../api/client.js";
import { currentAddress, keepInAddress } from "../ui/address.js";
import { stackedBars } from "../ui/chart.js";
import { fill, h } from "../ui/dom.js";
import { capitalised, number } from "../ui/format.js";
import { field, select } from "../ui/form.js";
import { live, reload, SLOW_POLL_SECONDS } from "../ui/live.js";
import { card } from "../ui/page.js";
import { empty, notice } from "../ui/states.js";
import { table } from "../ui/table.js";
import { share } from "./quality.js";

const DAY_MS = 86_400_000;
const PERIODS = ["7", "30", "90", "365"];
const USUAL_PERIOD = "30";
const SERIES = { delivered: "delivered", failed: "failed", unknown: "unknown", open: "still open" };
const NO_COUNTRY = "none";
const INCOMPLETE =
  "Outbounds from before the last upgrade are still being counted, so these figures may be too low.";

const REGIONS = new Intl.DisplayNames("en", { type: "region" });
const DAY = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeZone: "UTC" });

const countryOf = (row) => row.country ?? NO_COUNTRY;
const countryName = (code) => (code === NO_COUNTRY ? "No country" : REGIONS.of(code));

export function reportCard(routeId) {
  const { days, country: wanted = "" } = currentAddress().parameters;
  let chosen = wanted === NO_COUNTRY || /^[A-Z]{2}$/.test(wanted) ? wanted : "";
  let report;
  const periods = PERIODS.map((count) => [count, `Last ${count} days`]);
  const period = select(periods, PERIODS.includes(days) ? days : USUAL_PERIOD, {
    onchange() {
      keepInAddress({ days: period.value });
      reload(region);
    },
  });
  const country = select([["", "All"]], "", {
    onchange() {
      chosen = country.value;
      keepInAddress({ country: chosen });
      draw();
    },
  });
  // These outlive each update, so that the days stay unfolded.
  const [chart, byDay] = [h("div"), h("div")];
  const folded = h("details", { class: "by-day" }, h("summary", {}, "Figures by day"), byDay);

  async function load() {
    const dates = lastDates(Number(period.value));
    return { ...(await get(`/v1/routes/${routeId}/report`, { from: dates[0], until: dates.at(-1) })), dates };
  }

  function draw() {
    const rows = report.days.filter((row) => !chosen || countryOf(row) === chosen);
    const ofDate = Map.groupBy(rows, (row) => row.date);
    const buckets = report.dates.map((date) => summed(DAY.format(new Date(date)), ofDate.get(date)));
    fill(chart, dailyChart(buckets, chosen ? countryName(chosen) : "All countries"));
    fill(byDay, countsTable("Day", buckets.filter(({ total }) => total > 0).reverse()));
  }

  function render(latest) {
    report = latest;
    const countries = byCountry(report.days);
    offer(country, new Set([...countries.map(({ code }) => code), chosen].filter(Boolean)), chosen);
    const caveat = !report.complete && notice("warn inset", INCOMPLETE);
    if (countries.length === 0) return [caveat, empty("Nothing to chart", "No outbound in this period.")];
    draw();
    return [caveat, chart, folded, countsTable("Country", countries)];
  }

  const region = live(load, render, { poll: true, pollSeconds: SLOW_POLL_SECONDS });
  return card("Daily report", region, [field("Country", country), field("Period", period)]);
}

/** UTC dates, up to today. */
function lastDates(count) {
  const first = Date.now() - (count - 1) * DAY_MS;
  return Array.from({ length: count }, (_, index) => new Date(first + index * DAY_MS).toJSON().slice(0, 10));
}

function summed(label, rows = []) {
  const [total, delivered, failed, unknown] = ["total", "delivered", "failed", "unknown"].map((name) =>
    rows.reduce((sum, row) => sum + row[name], 0),
  );
  return { label, total, delivered, failed, unknown, open: total - delivered - failed - unknown };
}

const byCountry = (rows) =>
  Array.from(Map.groupBy(rows, countryOf), ([code, own]) => ({
    code,
    ...summed(countryName(code), own),
  })).sort((a, b) => b.total - a.total);

function offer(list, codes, chosen) {
  const named = [...codes].map((code) => [code, countryName(code)]).sort((a, b) => a[1].localeCompare(b[1]));
  const fresh = select([["", "All"], ...named], chosen);
  // Replacing the options would close the list while someone is choosing from it.
  if (fresh.textContent !== list.textContent) fill(list, [...fresh.options]);
  list.value = chosen;
}

const dailyChart = (buckets, where) =>
  stackedBars({
    series: SERIES,
    buckets,
    subject: `${where}, last ${buckets.length} days`,
    note: `${where} · by the UTC day of creation`,
    ends: [buckets[0], buckets.at(-1)].map(({ label }) => h("span", {}, label)),
  });

function countsTable(heading, rows) {
  const shares = Object.entries(SERIES).map(([key, name]) => [
    capitalised(name),
    (row) => share(row[key], row.total),
    "end",
  ]);
  const columns = [[heading, (row) => row.label], ["Total", (row) => number(row.total), "end"], ...shares];
  return table(`By ${heading.toLowerCase()}`, columns, rows);
}
