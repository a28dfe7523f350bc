// "Did this subscriber get this message?"

import { get } from "../api/client.js";
import { isUnconfirmed, isWaiting } from "../api/status.js";
import { badge, stateBadge, toneOf } from "../ui/badges.js";
import { h } from "../ui/dom.js";
import { code, muted, number, time, verbatim } from "../ui/format.js";
import { live } from "../ui/live.js";
import { card, columns, link, padded, pageHeader, refreshButton, timeline } from "../ui/page.js";
import { empty, notice } from "../ui/states.js";
import { resultOf } from "./attempts.js";
import { deadLettersAddress } from "./dead-letters.js";
import { messageDetails } from "./message.js";
import { openResend } from "./replay.js";
import { subscriptionLink } from "./subscriptions.js";
import { writeButton } from "./write-button.js";

const HELD = {
  paused: "The subscription is paused, so it waits until you resume it.",
  disabled: "The subscription is disabled, so it waits until you resume it.",
  breaker: "The endpoint keeps failing, so delivery is held back until a probe gets through.",
};
const UNSENT = {
  filteredOut: "It was filtered out: it does not match the filter or the event types that applied to it.",
  beforeSubscription: "It was published before the subscription started.",
  dropped: "It was dropped, because the backlog was at its limit.",
};
const RUNS = { redrive: "Redrive", replay: "Replay", resend: "Resend", seek: "After a seek" };

export async function deliveryView({ subscriptionId, messageId }) {
  const address = `/subscriptions/${subscriptionId}`;
  const loadSubscription = untilItWorks(() => get(`/v1${address}`));
  const loadMessage = untilItWorks(async () => {
    const { topicId } = await loadSubscription();
    return get(`/v1/topics/${topicId}/messages/${messageId}`).catch((error) => {
      if (error.status !== 404) throw error;
      return null;
    });
  });
  const named = await loadSubscription().catch((error) => {
    if (error.status === 404) throw error;
  });

  // The answer is given even if the subscription or the message cannot be loaded. They are then undefined.
  async function load() {
    const [delivery, subscription, message] = await Promise.all([
      get(`/v1${address}/messages/${messageId}`),
      loadSubscription().catch(() => undefined),
      loadMessage().catch(() => undefined),
    ]);
    const overdue = Date.parse(delivery.nextAttemptAt) <= Date.now();
    return { ...delivery, overdue, subscription, expired: message === null };
  }

  const content = card(
    "Message",
    live(loadMessage, (message) =>
      message
        ? padded(messageDetails(message))
        : empty("Not in the topic's log", "It has expired, or never was."),
    ),
  );
  const render = (delivery) => {
    const [answer, reason] = verdict(delivery);
    return h(
      "div",
      { class: "stack" },
      notice(toneOf(delivery.state), h("strong", {}, answer), " ", reason),
      card("Attempts", attempts(delivery.attempts), resendButton(delivery, messageId)),
    );
  };
  return [
    pageHeader("Did it get this message?", {
      trail: [
        link("/subscriptions", "Subscriptions"),
        named ? subscriptionLink(named) : link(address, subscriptionId),
      ],
      about: code(messageId),
      actions: refreshButton(),
    }),
    columns(live(load, render, { poll: true }), content),
  ];
}

/** Keeps the result of the first call that succeeds. */
function untilItWorks(load) {
  let result = null;
  return () =>
    (result ??= load().catch((error) => {
      result = null;
      throw error;
    }));
}

function verdict(delivery) {
  const { detail, attempts, subscription, expired } = delivery;
  const pull = subscription?.protocol === "pull";
  if (detail === "delivered") {
    const again = (delivery.nextAttemptAt || delivery.heldBy) && [
      " It is being sent again. ",
      wait(delivery),
    ];
    return ["Yes.", [pull ? "A consumer acknowledged it." : "It was delivered.", again]];
  }
  if (isWaiting(delivery)) return ["Not yet.", wait(delivery)];
  if (detail === "deadLettered") {
    const letters = subscription ? deadLettersAddress(subscription) : "/dead-letters";
    return ["No.", ["It was dead-lettered. ", link(letters, "Open the dead letters")]];
  }
  if (attempts.some(({ test }) => test)) return ["No.", "It was a test, which is tried only once."];
  if (detail in UNSENT) return ["No.", UNSENT[detail]];
  if (expired && attempts.length === 0) {
    return ["No record.", "Check the id: the topic's log does not hold this message."];
  }
  return [
    "Not known.",
    "The records do not say. They may have expired, a seek may have passed over it, or its dead letter " +
      "may have been deleted.",
  ];
}

function wait({ detail, heldBy, nextAttemptAt, overdue, subscription }) {
  if (heldBy) return HELD[heldBy];
  if (subscription?.protocol === "pull") return "It waits for a consumer to pull and acknowledge it.";
  if (overdue) return "Its next attempt is due now, and waits its turn.";
  if (nextAttemptAt) return ["The next attempt is due ", time(nextAttemptAt), "."];
  return detail === "queued" ? "It is waiting in the backlog." : "It is being retried.";
}

function resendButton({ detail, subscription, expired }, messageId) {
  if (!subscription || subscription.protocol === "pull" || isUnconfirmed(subscription)) return null;
  // A dead letter outlasts the log.
  if (detail === "queued" || (expired && detail !== "deadLettered")) return null;
  const open = () => openResend(subscription, messageId, { delivered: detail === "delivered" });
  return writeButton("Resend", open, { class: "small" });
}

function attempts(list) {
  if (list.length === 0) return empty("No attempts", "None is recorded for this message.");
  const event = (attempt) => ({
    tone: toneOf(attempt.outcome),
    title: [
      h("strong", {}, `Attempt ${attempt.attempt}`),
      attempt.run in RUNS && badge(RUNS[attempt.run], "info"),
      stateBadge(attempt.outcome),
    ],
    when: muted(time(attempt.at)),
    details: [
      h("p", {}, resultOf(attempt), muted(` · ${number(attempt.durationMs)} ms`)),
      attempt.response ? verbatim(attempt.response) : null,
    ],
  });
  return padded(timeline("Attempts", list.map(event)));
}
