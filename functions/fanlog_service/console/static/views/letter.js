// One dead letter: its row, its details, and its deletion.

import { remove } from "../api/client.js";
import { button } from "../ui/buttons.js";
import { openDetails, openForm } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { code, counted, muted, time, words } from "../ui/format.js";
import { refresh } from "../ui/live.js";
import { facts, link } from "../ui/page.js";
import { twoLines } from "../ui/table.js";
import { toast } from "../ui/toast.js";
import { messageDetails } from "./message.js";
import { redriveOne } from "./redrive.js";
import { subscriptionLink } from "./subscriptions.js";
import { linkToTopicOf } from "./topics.js";
import { writeButton } from "./write-button.js";

const EXCERPT_LENGTH = 200;

export const recipientOf = ({ subscription, subscriptionId }) =>
  subscription ? subscriptionLink({ ...subscription, subscriptionId }) : muted("Deleted subscription");

/** What letters are ordered by. Only a FIFO topic's messages have a group. */
export const publishedOf = ({ publishedAt, groupId }) => [time(publishedAt), groupId && muted(" · FIFO")];

export const letterColumns = (dlq) => [
  [
    "Message",
    ({ messageId, clientRef, body }) => twoLines(code(messageId), clientRef, body.slice(0, EXCERPT_LENGTH)),
    "wide ids",
  ],
  ["Subscription and topic", (letter) => twoLines(recipientOf(letter), linkToTopicOf(letter)), "narrow"],
  [
    "Published and error",
    (letter) => twoLines(publishedOf(letter), letter.lastError ?? words(letter.reason)),
    "narrow",
  ],
  ["Actions", (letter) => actions(dlq, letter), "end"],
];

function actions(dlq, letter) {
  const named = (verb) => ({
    class: "small",
    "aria-label": `${verb} ${letter.messageId}`,
    "data-focus": `${verb} ${letter.deadLetterId}`,
  });
  const orphaned = !letter.subscription && { disabled: true, title: "Its subscription was deleted" };
  return h(
    "div",
    { class: "row" },
    button("View", () => showLetter(letter), named("View")),
    writeButton("Redrive", () => redriveOne(dlq, letter), { ...named("Redrive"), ...orphaned }),
    writeButton("Delete", () => confirmDelete(dlq, letter), named("Delete")),
  );
}

function showLetter(letter) {
  const attempts = counted(letter.attempts, "attempt");
  const address = `/subscriptions/${letter.subscriptionId}/messages/${letter.messageId}`;
  openDetails("Dead letter", [
    facts({
      Subscription: letter.subscription ? recipientOf(letter) : [code(letter.subscriptionId), " (deleted)"],
      Topic: linkToTopicOf(letter),
      "Dead-lettered": time(letter.deadLetteredAt),
      Reason: words(letter.reason),
      "Last error": letter.lastError,
      History: letter.subscription ? link(address, attempts) : attempts,
    }),
    messageDetails(letter),
  ]);
}

function confirmDelete(dlq, letter) {
  openForm("Delete this dead letter?", {
    fields: h("p", {}, "Its subscription will not get ", code(letter.messageId), ". This cannot be undone."),
    submitLabel: "Delete",
    tone: "danger",
    submit: () => remove(`/v1/dlqs/${dlq}/messages/${letter.deadLetterId}`),
    done() {
      toast("Deleted the dead letter.");
      refresh();
    },
  });
}
