// Sending messages to a subscription again: one of them, or the log since a time.

import { get, patch, post } from "../api/client.js";
import { isStopped } from "../api/status.js";
import { onceLoaded, openForm } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { code, counted } from "../ui/format.js";
import { followJob } from "../ui/job.js";
import { pollFaster, refresh } from "../ui/live.js";
import { sinceFields } from "../ui/since.js";
import { notice } from "../ui/states.js";
import { toast } from "../ui/toast.js";

const pathOf = ({ subscriptionId }, rest = "") => `/v1/subscriptions/${subscriptionId}${rest}`;

function heldNote(subscription) {
  if (isStopped(subscription)) return notice("warn", "Nothing is sent until you resume the subscription.");
  return subscription.breakerOpen && notice("warn", "Delivery is held back until the endpoint recovers.");
}

export const openResend = (shown, messageId, { delivered }) =>
  onceLoaded(get(pathOf(shown)), (present) => confirmResend(present, messageId, delivered));

function confirmResend(subscription, messageId, delivered) {
  const effect = delivered
    ? "It was delivered already, so the subscriber may act on it a second time."
    : "This takes the place of its dead letter, if it has one.";
  openForm("Resend this message?", {
    fields: [
      h("p", {}, code(messageId), " is sent now, whatever the filter, with a fresh retry schedule. ", effect),
      heldNote(subscription),
    ],
    submitLabel: "Resend message",
    submit: () => post(pathOf(subscription, `/messages/${messageId}/resend`)),
    ifUncertain: () => "It may have been queued all the same, and resending may deliver it twice.",
    done() {
      toast("Queued the message to be sent again.");
      pollFaster();
      refresh();
    },
  });
}

export function openReplay(shown) {
  const loading = Promise.all([get(pathOf(shown)), get(`/v1/topics/${shown.topicId}`)]);
  return onceLoaded(loading, ([present, topic]) =>
    present.protocol === "pull" || topic.type === "fifo" ? askForSeek(present) : askForReplay(present),
  );
}

function askForReplay(subscription) {
  const since = sinceFields("1");
  openForm("Replay messages", {
    fields: [
      h("p", {}, "Sends the log's messages again, through the present filter and event types."),
      since.fields,
      notice(
        "warn",
        "This includes those that were delivered, so the subscriber may act on them a second time.",
      ),
      heldNote(subscription),
    ],
    submitLabel: "Start replay",
    submit: () => post(pathOf(subscription, "/replay"), { from: { time: since.required() } }),
    ifUncertain: () => "The replay may have started all the same, and another would send each message twice.",
    done: (job) => followJob(job, "The replay", replayed).then(pollFaster),
  });
}

const replayed = ({ processed, skipped }) => [
  processed > 0 ? `Queued ${counted(processed, "message")} to be sent again.` : "No message was replayed.",
  skipped > 0 && ` ${counted(skipped, "message")} had left the log.`,
];

/** A subscription that keeps an order has one position in the log, so it is moved instead. */
function askForSeek(subscription) {
  const since = sinceFields("1");
  const mustPause = subscription.protocol !== "pull" && !isStopped(subscription);

  async function submit() {
    const to = { time: since.required() };
    const seek = () => post(pathOf(subscription, "/seek"), { to });
    if (!mustPause) return seek();
    await patch(pathOf(subscription), { paused: true });
    let moved = false;
    try {
      await seek();
      moved = true;
      await patch(pathOf(subscription), { paused: false });
    } catch (error) {
      const state = moved
        ? "It was moved, but may still be paused."
        : "It was paused for this, and still is.";
      throw Object.assign(error, { details: notice("warn", `${state} Resume it on its page.`) });
    }
  }

  openForm("Replay by seeking", {
    fields: [
      h(
        "p",
        {},
        "Moves the subscription to a time in the log. It gets every message from then on, through its present filter and event types.",
        mustPause && " It is paused for the move, and then resumed.",
      ),
      since.fields,
      notice("warn", "Messages from before that time that it has not had yet are skipped."),
      heldNote(subscription),
    ],
    submitLabel: "Seek",
    submit,
    done() {
      toast("Moved the subscription.");
      pollFaster();
      refresh();
    },
  });
}
