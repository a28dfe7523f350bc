// The requests that were made to an endpoint, and what it answered.

import { button } from "../../ui/buttons.js";
import { openDetails } from "../../ui/dialog.js";
import { h } from "../../ui/dom.js";
import { filteredList, outcomeFilter } from "../../ui/filters.js";
import { muted, number, time, verbatim } from "../../ui/format.js";
import { card, facts } from "../../ui/page.js";
import { empty } from "../../ui/states.js";
import { pagedTable, pagesOf } from "../../ui/table.js";
import { endpointPath, summariesAt } from "../session.js";
import { eventLink } from "./events.js";
import { answerOf, outcomeBadge } from "./status.js";

const LISTED = 10;

export const timedAnswer = (attempt) => [answerOf(attempt), muted(` · ${number(attempt.durationMs)} ms`)];
export const responseOf = ({ response }) => (response ? verbatim(response) : null);

export function attemptsCard(endpoint) {
  const labelled = labeller(endpoint);
  const attemptsTable = ({ outcome }) =>
    pagedTable({
      label: "Attempts",
      poll: true,
      loadPage: labelled(
        pagesOf(endpointPath(endpoint, "/attempts"), "attempts", { query: { outcome, pageSize: LISTED } }),
      ),
      columns: [
        ["Event", (attempt) => (attempt.test ? "Test event" : eventLink(attempt)), "wide lead"],
        ["Outcome", outcomeBadge],
        ["Answer", answerButton],
        ["Time", (attempt) => muted(time(attempt.at))],
      ],
      whenEmpty: empty(
        outcome ? `No ${outcome} attempts` : "No attempts",
        "Each request to this endpoint shows here for seven days.",
      ),
    });
  const { bar, list } = filteredList({ outcome: outcomeFilter("Show") }, attemptsTable);
  return card("Attempts", list, bar);
}

/** Makes a `loadPage` give each attempt its event's type and reference. Those never change, so they are kept. */
function labeller(endpoint) {
  const labels = new Map();
  return (loadPage) => async (token, found) => {
    const page = await loadPage(token, found);
    const unseen = page.items.filter(({ messageId, test }) => !test && !labels.has(messageId));
    const ids = [...new Set(unseen.map(({ messageId }) => messageId))];
    // Without them, the events are shown by id.
    for (const { messageId, eventType, clientRef } of await summariesAt(endpoint, ids).catch(() => [])) {
      labels.set(messageId, { eventType, clientRef });
    }
    return {
      ...page,
      items: page.items.map((attempt) => ({ ...attempt, ...labels.get(attempt.messageId) })),
    };
  };
}

function answerButton(attempt) {
  const details = () =>
    openDetails("What the endpoint answered", [
      facts({
        Outcome: outcomeBadge(attempt),
        Answer: timedAnswer(attempt),
        Attempt: attempt.attempt,
        Time: time(attempt.at),
      }),
      attempt.statusCode ? [h("h3", {}, "The start of its response"), verbatim(attempt.response)] : null,
    ]);
  return button(answerOf(attempt), details, {
    class: "text clip",
    "data-focus": `${attempt.messageId} ${attempt.at}`,
  });
}
