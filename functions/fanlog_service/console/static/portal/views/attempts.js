// The requests that were made to an endpoint, and what it answered.

import { get, nullIfAbsent } from "../../api/client.js";
import { button } from "../../ui/buttons.js";
import { openDetails } from "../../ui/dialog.js";
import { fill, h } from "../../ui/dom.js";
import { muted, number, time, verbatim } from "../../ui/format.js";
import { field, select } from "../../ui/form.js";
import { card, facts } from "../../ui/page.js";
import { empty } from "../../ui/states.js";
import { pagedTable, pagesOf } from "../../ui/table.js";
import { endpointPath, topicPath } from "../session.js";
import { eventLink } from "./events.js";
import { answerOf, outcomeBadge } from "./status.js";

const LISTED = 10;
const OUTCOMES = [
  ["", "All"],
  ["failed", "Failed"],
  ["delivered", "Delivered"],
];

export const timedAnswer = (attempt) => [answerOf(attempt), muted(` · ${number(attempt.durationMs)} ms`)];
export const responseOf = ({ response }) => (response ? verbatim(response) : null);

export function attemptsCard(endpoint) {
  const complete = labeller();
  const attemptsTable = (outcome) =>
    pagedTable({
      label: "Attempts",
      poll: true,
      loadPage: pagesOf(endpointPath(endpoint, "/attempts"), "attempts", {
        query: { outcome, pageSize: LISTED },
        complete,
      }),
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
  const outcome = select(OUTCOMES, "", { onchange: () => fill(list, attemptsTable(outcome.value)) });
  const list = h("div", {}, attemptsTable(""));
  return card("Attempts", list, field("Show", outcome));
}

/** Gives an attempt its event's type and reference. Those never change, so each is fetched once. */
function labeller() {
  const labels = new Map();
  return async (attempt) => {
    const { messageId, test } = attempt;
    if (!test && !labels.has(messageId)) {
      const event = await get(topicPath(`/messages/${messageId}`)).catch(nullIfAbsent);
      if (event) labels.set(messageId, { eventType: event.eventType, clientRef: event.clientRef });
    }
    return { ...attempt, ...labels.get(messageId) };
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
