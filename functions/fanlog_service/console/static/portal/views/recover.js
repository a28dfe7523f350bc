// Sending events again: one, those that failed since a time, or all since a time.

import { get, post } from "../../api/client.js";
import { isStopped } from "../../api/status.js";
import { button } from "../../ui/buttons.js";
import { openForm } from "../../ui/dialog.js";
import { h } from "../../ui/dom.js";
import { counted, number } from "../../ui/format.js";
import { followJob } from "../../ui/job.js";
import { live, pollFaster, refresh, reload } from "../../ui/live.js";
import { sinceFields } from "../../ui/since.js";
import { notice } from "../../ui/states.js";
import { toast } from "../../ui/toast.js";
import { endpointPath } from "../session.js";
import { sentence } from "../wording.js";

export async function resend(endpoint, messageId) {
  await post(endpointPath(endpoint, `/messages/${messageId}/resend`));
  // It may have been paused or resumed since the button was drawn.
  const { status } = await get(endpointPath(endpoint));
  toast(isStopped({ status }) ? "It will be sent when you resume the endpoint." : "Resending the event.");
  pollFaster();
  await refresh();
}

/** The endpoints whose recovery this tab is following. */
const recovering = new Set();

export function recoverButton(label, endpoint, { everything = false, style = "small" } = {}) {
  const { subscriptionId } = endpoint;
  const attributes = {
    class: style,
    "data-recovers": subscriptionId,
    disabled: recovering.has(subscriptionId),
  };
  return button(label, () => openRecover(endpoint, everything), attributes);
}

function setRecovering({ subscriptionId }, running) {
  recovering[running ? "add" : "delete"](subscriptionId);
  for (const each of document.querySelectorAll(`[data-recovers="${subscriptionId}"]`))
    each.disabled = running;
}

function openRecover(endpoint, everything) {
  let total;

  function showCount(failures) {
    const found = failures ? failures.retrying + failures.deadLettered : 0;
    total = failures?.capped ? undefined : found;
    submitButton.disabled = found === 0;
    return countOf(failures);
  }

  const since = sinceFields(everything ? "all" : "24", () => reload(count));
  const load = () => since.value() && get(endpointPath(endpoint, "/failures"), { from: since.value() });
  const count = live(load, showCount, { placeholder: notice("plain", "Counting…") });
  count.role = "status";
  openForm("Recover failed events", {
    fields: [
      h(
        "p",
        {},
        "Each event that has failed at this endpoint is sent again now. Those that arrived are left out.",
      ),
      since.fields,
      count,
      stoppedNote(endpoint),
    ],
    submitLabel: "Resend them",
    submit: () => post(endpointPath(endpoint, "/recover"), { from: since.required() }),
    async done(job) {
      setRecovering(endpoint, true);
      await follow(job, "Recovery", total);
      setRecovering(endpoint, false);
    },
  });
  const submitButton = count.closest("form").querySelector("[type=submit]");
  // Nothing is sent before its count has been shown.
  submitButton.disabled = true;
}

function countOf(failures) {
  if (!failures) return notice("plain", "Choose a time to see how many have failed.");
  const { retrying, deadLettered, capped } = failures;
  if (retrying + deadLettered === 0) return notice("plain", "No event has failed since then.");
  const total = `${capped ? "At least " : ""}${counted(retrying + deadLettered, "event")} will be resent.`;
  const parts = ` Waiting for a retry: ${number(retrying)}. Out of retries: ${number(deadLettered)}.`;
  return notice("plain", h("strong", {}, total), parts);
}

export function openReplay(endpoint) {
  const since = sinceFields("1");
  openForm("Replay past events", {
    fields: [
      h(
        "p",
        {},
        "Sends every event of the types that this endpoint takes, including those that it already has and those from before it was added.",
      ),
      since.fields,
      notice("warn", "Each has a new webhook-id, so your endpoint may act on it a second time."),
      stoppedNote(endpoint),
    ],
    submitLabel: "Replay them",
    submit: () => post(endpointPath(endpoint, "/replay"), { from: { time: since.required() } }),
    done: (job) => follow(job, "The replay"),
  });
}

const stoppedNote = (endpoint) =>
  isStopped(endpoint) && notice("warn", "They will wait until you resume the endpoint.");

async function follow(job, name, total) {
  const summarise = ({ processed }) => `Resending ${counted(processed, "event")}.`;
  await followJob(job, name, summarise, sentence, { total });
  pollFaster();
}
