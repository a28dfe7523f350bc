// Events that an endpoint has not had: those that wait while it is stopped, and those that ran out of retries.

import { isStopped } from "../../api/status.js";
import { button } from "../../ui/buttons.js";
import { h } from "../../ui/dom.js";
import { muted, time } from "../../ui/format.js";
import { reload, SLOW_POLL_SECONDS } from "../../ui/live.js";
import { card } from "../../ui/page.js";
import { empty } from "../../ui/states.js";
import { pagedTable, pagesOf } from "../../ui/table.js";
import { ifWritable, summariesAt, topicPath } from "../session.js";
import { eventLink } from "./events.js";
import { recoverButton, resend } from "./recover.js";
import { answerOf, deliveryBadge } from "./status.js";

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
  const search = pagesOf(topicPath("/search"), "messages", { query: { from, pageSize: LISTED } });

  async function loadPage(token) {
    const { items: events, next } = await search(token);
    const ids = events.map(({ messageId }) => messageId);
    const deliveries = await summariesAt(endpoint, ids);
    const all = events.map((event, index) => ({ ...event, delivery: deliveries[index] }));
    return { items: all.filter(({ delivery }) => UNDELIVERED.includes(delivery.detail)), next };
  }

  const list = pagedTable({
    label: "Missed events",
    poll: true,
    pollSeconds: SLOW_POLL_SECONDS,
    loadPage,
    columns: [
      ["Event", eventLink, "wide lead"],
      ["State", ({ delivery }) => deliveryBadge(delivery)],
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
      query: { subscriptionId: endpoint.subscriptionId, order: "newest", pageSize: LISTED / 2 },
    }),
    columns: [
      ["Event", eventLink, "wide lead"],
      ["Last answer", lastAnswer],
      ["Created", (event) => muted(time(event.publishedAt))],
      ...(ifWritable(["Action", resendButton, "end"]) ?? []),
    ],
    whenEmpty: empty("No failed events", "Those that run out of retries are kept here."),
  });
  const recover = recoverButton("Recover all", endpoint, { everything: true });
  return card("Failed events", list, ifWritable(recover));
}
