// A subscription's recent attempts, as a chart and as a list.

import { get } from "../api/client.js";
import { stateBadge } from "../ui/badges.js";
import { attemptsChart } from "../ui/chart.js";
import { filteredList, outcomeFilter } from "../ui/filters.js";
import { code, excerpt, number, time } from "../ui/format.js";
import { live } from "../ui/live.js";
import { card, link } from "../ui/page.js";
import { empty } from "../ui/states.js";
import { pagedTable, pagesOf } from "../ui/table.js";

const CHARTED = 200;
const LISTED = 10;

/** What the endpoint did, in a few words. */
export const resultOf = ({ statusCode, error }) => error ?? (statusCode ? `HTTP ${statusCode}` : "Accepted");

export function chartCard(subscriptionId) {
  const load = () => get(`/v1/subscriptions/${subscriptionId}/attempts`, { pageSize: CHARTED });
  const render = ({ attempts }) =>
    attempts.length ? attemptsChart(attempts) : empty("Nothing to chart", "Publish a message to the topic.");
  return card("Recent attempts", live(load, render, { poll: true }));
}

export function attemptsCard(subscriptionId) {
  const { bar, list } = filteredList({ outcome: outcomeFilter("Outcome") }, ({ outcome }) =>
    attemptsTable(subscriptionId, outcome),
  );
  return card("Attempts", list, bar);
}

function attemptsTable(subscriptionId, outcome) {
  const address = `/subscriptions/${subscriptionId}`;
  return pagedTable({
    label: "Attempts",
    poll: true,
    loadPage: pagesOf(`/v1${address}/attempts`, "attempts", { query: { outcome, pageSize: LISTED } }),
    columns: [
      ["Time", (attempt) => time(attempt.at)],
      ["Outcome", (attempt) => stateBadge(attempt.outcome)],
      [
        "Message",
        ({ messageId, test }) =>
          test ? "A test" : link(`${address}/messages/${messageId}`, code(messageId)),
      ],
      ["Attempt", (attempt) => attempt.attempt, "end"],
      ["Took", (attempt) => `${number(attempt.durationMs)} ms`, "end"],
      [
        "Result",
        (attempt) => excerpt([resultOf(attempt), attempt.response].filter(Boolean).join(" · ")),
        "wide",
      ],
    ],
    whenEmpty: empty(outcome ? `No ${outcome} attempts` : "No attempts", "Attempts are kept for seven days."),
  });
}
