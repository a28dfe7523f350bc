// Sending dead letters back to their subscriptions.

import { countAll, post } from "../api/client.js";
import { currentSession } from "../api/session.js";
import { onceLoaded, openForm } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { code, counted, number } from "../ui/format.js";
import { followJob } from "../ui/job.js";
import { refresh } from "../ui/live.js";
import { toast } from "../ui/toast.js";
import { subscriptionName } from "./subscriptions.js";
import { writeButton } from "./write-button.js";

// A redrive outlasts the page that started it, so its end must reach whichever button is shown by then.
const runningQueues = new Set();
let updateShownButton = () => {};

export async function redriveOne(dlq, { deadLetterId }) {
  const started = await post(`/v1/dlqs/${dlq}/redrive`, { deadLetterIds: [deadLetterId] });
  await followJob(started, "The redrive", summary);
}

/**
 * `reset()` disables the button while a list loads, and gives a function by which that list then says what it
 * holds: `{empty, all, subscription}`. An earlier list's function does nothing.
 */
export function redriveAllButton(dlq) {
  const element = writeButton("Redrive all", () => openRedrive(dlq, listed.subscription), {
    class: "primary",
  });
  let listed = null;
  let resets = 0;

  function update() {
    if (currentSession()?.readOnly) return;
    element.title = obstacle(dlq, listed);
    element.disabled = element.title !== "";
  }

  function reset() {
    const turn = ++resets;
    const offer = (holdings) => {
      if (turn === resets) listed = holdings;
      update();
    };
    offer(null);
    return offer;
  }

  updateShownButton = update;
  return { element, reset };
}

function obstacle(dlq, listed) {
  if (runningQueues.has(dlq)) return "A redrive of this queue is running";
  if (listed === null) return "The list has not loaded";
  if (listed.empty) return "No dead letters are listed";
  return listed.all || listed.subscription ? "" : "Clear the search, or search for one subscription";
}

function openRedrive(dlq, subscription) {
  const counting = countAll(`/v1/dlqs/${dlq}/count`, { subscriptionId: subscription?.subscriptionId });
  return onceLoaded(counting, (waiting) => confirmRedrive(dlq, subscription, waiting));
}

function confirmRedrive(dlq, subscription, { count, capped }) {
  if (count === 0 && !capped) {
    toast("No dead letters are waiting any more.", "info");
    return refresh();
  }
  const whose = subscription
    ? ["that waits for ", h("strong", {}, subscriptionName(subscription)), " "]
    : null;
  openForm(`Redrive ${capped ? "more than " : ""}${counted(count, "dead letter")}?`, {
    fields: h(
      "p",
      {},
      "Every dead letter ",
      whose,
      "in ",
      code(dlq),
      " is sent again, with a fresh retry schedule.",
    ),
    submitLabel: "Redrive",
    submit: () => post(`/v1/dlqs/${dlq}/redrive`, { subscriptionId: subscription?.subscriptionId }),
    done: (started) => followRedriveAll(dlq, started, capped ? null : count),
  });
}

async function followRedriveAll(dlq, started, total) {
  runningQueues.add(dlq);
  updateShownButton();
  await followJob(started, "The redrive", summary, undefined, { total });
  runningQueues.delete(dlq);
  updateShownButton();
}

const summary = ({ processed, skipped }) => [
  `Redrove ${counted(processed, "message")}.`,
  skipped > 0 && ` Skipped ${number(skipped)}: already gone from the queue, or the subscription was deleted.`,
];
