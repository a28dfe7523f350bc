// Events that an endpoint has not had: those that wait while it is stopped, and those that ran out of retries.

import { get } from "../../api/client.js";
import { button } from "../../ui/buttons.js";
import { h } from "../../ui/dom.js";
import { muted, time } from "../../ui/format.js";
import { reload } from "../../ui/live.js";
import { card } from "../../ui/page.js";
import { empty } from "../../ui/states.js";
import { pagedTable, pagesOf } from "../../ui/table.js";
import { endpointPath, ifWritable } from "../session.js";
import { eventLink, searchPages } from "./events.js";
import { openRecover, resend } from "./recover.js";
import { answerOf, deliveryBadge, isStopped } from "./status.js";

const LISTED = 10;
const UNDELIVERED = ["queued", "retrying", "deadLettered", "dropped"];
// The first event to fail was created a little before its attempt.
const MARGIN_MS = 60_000;

/** When a stopped endpoint began to miss events, or false. */
export function missedSince(endpoint) {
  if (!isStopped(endpoint)) return false;
  const { failingSince, stoppedAt, createdAt } = endpoint;
  return new Date(Date.parse(failingSince ?? stoppedAt ?? createdAt) - MARGIN_MS).toISOString();
}

export function missedCard(endpoint, from) {
  async function undelivered(events) {
    const stateOf = ({ messageId }) => get(endpointPath(endpoint, `/messages/${messageId}`));
    const all = await Promise.all(events.map(async (event) => ({ ...event, ...(await stateOf(event)) })));
    return all.filter(({ detail }) => UNDELIVERED.includes(detail));
  }

  const list = pagedTable({
    label: "Missed events",
    loadPage: searchPages({ from, pageSize: LISTED }, undelivered),
    columns: [
      ["Event", eventLink, "wide lead"],
      ["State", ({ detail }) => deliveryBadge({ detail: detail === "retrying" ? "queued" : detail })],
      ["Created", (event) => muted(time(event.publishedAt))],
    ],
    whenEmpty: empty("Nothing missed so far", "Events that it would have been sent are listed here."),
  });
  return card(
    "Missed events",
    list,
    button("Refresh", () => reload(list), { class: "small" }),
  );
}

export function failedCard(endpoint) {
  const resendButton = (event) =>
    button("Resend", () => resend(endpoint, event.messageId), {
      class: "small",
      "aria-label": `Resend ${event.messageId}`,
    });
  const lastAnswer = ({ lastError }) =>
    h("span", { class: "clip" }, lastError ? answerOf({ error: lastError }) : "Not sent");
  const list = pagedTable({
    label: "Failed events",
    poll: true,
    loadPage: pagesOf(`/v1/dlqs/${endpoint.redrivePolicy.dlq}/messages`, "messages", {
      query: { subscriptionId: endpoint.subscriptionId, pageSize: LISTED / 2 },
    }),
    columns: [
      ["Event", eventLink, "wide lead"],
      ["Last answer", lastAnswer],
      ["Created", (event) => muted(time(event.publishedAt))],
      ...(ifWritable(["Action", resendButton, "end"]) ?? []),
    ],
    whenEmpty: empty("No failed events", "Those that run out of retries are kept here."),
  });
  const recover = button("Recover all", () => openRecover(endpoint, { everything: true }), {
    class: "small",
  });
  return card("Failed events", list, ifWritable(recover));
}
