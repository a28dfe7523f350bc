// Events that an endpoint has not had: those that wait while it is stopped, and those that ran out of retries.

import { get, post } from "../../api/client.js";
import { button } from "../../ui/buttons.js";
import { h } from "../../ui/dom.js";
import { muted, time } from "../../ui/format.js";
import { followJob } from "../../ui/job.js";
import { reload } from "../../ui/live.js";
import { card } from "../../ui/page.js";
import { empty } from "../../ui/states.js";
import { pagedTable, pagesOf } from "../../ui/table.js";
import { endpointPath, ifWritable } from "../session.js";
import { sentence } from "../wording.js";
import { eventLink, searchPages } from "./events.js";
import { openRecover, summariseResent } from "./recover.js";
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
      ["State", deliveryBadge],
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
  const queue = `/v1/dlqs/${endpoint.redrivePolicy.dlq}`;

  // A redrive, since a failed event is kept for longer than the list of events that a resend reads.
  async function resend({ deadLetterId }) {
    const job = await post(`${queue}/redrive`, {
      subscriptionId: endpoint.subscriptionId,
      deadLetterIds: [deadLetterId],
    });
    await followJob(job, "Resending", summariseResent, sentence);
  }

  const resendButton = (event) =>
    button("Resend", () => resend(event), { class: "small", "aria-label": `Resend ${event.messageId}` });
  const lastAnswer = ({ lastError }) =>
    h("span", { class: "clip" }, lastError ? answerOf({ error: lastError }) : "Not sent");
  const list = pagedTable({
    label: "Failed events",
    poll: true,
    loadPage: pagesOf(`${queue}/messages`, "messages", {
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
