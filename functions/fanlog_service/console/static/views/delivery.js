// "Did this subscriber get this message?"

import { get, nullIfAbsent } from "../api/client.js";
import { stateBadge, toneOf } from "../ui/badges.js";
import { h } from "../ui/dom.js";
import { code, muted, number, time, verbatim } from "../ui/format.js";
import { live } from "../ui/live.js";
import { card, columns, link, padded, pageHeader, refreshButton, timeline } from "../ui/page.js";
import { empty, notice } from "../ui/states.js";
import { resultOf } from "./attempts.js";
import { deadLettersAddress } from "./dead-letters.js";
import { messageDetails } from "./message.js";
import { subscriptionLink } from "./subscriptions.js";

export async function deliveryView({ subscriptionId, messageId }) {
  const subscription = await get(`/v1/subscriptions/${subscriptionId}`);
  const message = await get(`/v1/topics/${subscription.topicId}/messages/${messageId}`).catch(nullIfAbsent);
  const content = card(
    "Message",
    message
      ? padded(messageDetails(message))
      : empty("Not in the topic's log", "It has expired, or never was."),
  );

  function render(delivery) {
    const [answer, reason] = verdict(delivery, subscription, message);
    return h(
      "div",
      { class: "stack" },
      notice(toneOf(delivery.state), h("strong", {}, answer), " ", reason),
      columns(card("Attempts", attempts(delivery.attempts)), content),
    );
  }

  return [
    pageHeader("Did it get this message?", {
      trail: [link("/subscriptions", "Subscriptions"), subscriptionLink(subscription)],
      about: code(messageId),
      actions: refreshButton(),
    }),
    live(() => get(`/v1/subscriptions/${subscriptionId}/messages/${messageId}`), render, { poll: true }),
  ];
}

const UNSENT = {
  queued: ["Not yet.", "It is waiting in the backlog."],
  filteredOut: ["No.", "It does not match the filter that applied to it."],
  beforeSubscription: ["No.", "It was published before the subscription started."],
  dropped: ["No.", "It was dropped, because the backlog was at its limit."],
};

function verdict({ state, detail, nextAttemptAt }, subscription, message) {
  if (state === "delivered") return ["Yes.", "It was delivered."];
  if (state === "retrying") {
    return [
      "Not yet.",
      nextAttemptAt ? ["The next attempt is due ", time(nextAttemptAt), "."] : "It is on its way.",
    ];
  }
  if (state === "deadLettered") {
    return [
      "No.",
      ["It was dead-lettered. ", link(deadLettersAddress(subscription), "Open the dead letters")],
    ];
  }
  if (detail in UNSENT) return UNSENT[detail];
  if (!message) return ["No record.", "Check the id: the topic's log does not hold this message."];
  return ["Not known.", "Its record has expired, a seek passed over it, or its dead letter has left its queue."];
}

function attempts(list) {
  if (list.length === 0) return empty("No attempts", "None is recorded for this message.");
  const event = (attempt) => ({
    tone: toneOf(attempt.outcome),
    title: [h("strong", {}, `Attempt ${attempt.attempt}`), stateBadge(attempt.outcome)],
    when: muted(time(attempt.at)),
    details: [
      h("p", {}, resultOf(attempt), muted(` · ${number(attempt.durationMs)} ms`)),
      attempt.response ? verbatim(attempt.response) : null,
    ],
  });
  return padded(timeline("Attempts", list.map(event)));
}
