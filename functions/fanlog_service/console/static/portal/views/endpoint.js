// One endpoint: how it is doing, what it needs, and its settings.

import { get, patch, remove } from "../../api/client.js";
import { isStopped, isUnconfirmed } from "../../api/status.js";
import { button } from "../../ui/buttons.js";
import { openForm } from "../../ui/dialog.js";
import { h } from "../../ui/dom.js";
import { atLeast, code, counted, duration, number, time } from "../../ui/format.js";
import { live, pollFaster, refresh } from "../../ui/live.js";
import { card, facts, figures, go, link, padded, pageHeader } from "../../ui/page.js";
import { notice } from "../../ui/states.js";
import { toast } from "../../ui/toast.js";
import { endpointPath, ifWritable, topicPath } from "../session.js";
import { inPlainWords } from "../wording.js";
import { attemptsCard } from "./attempts.js";
import { confirmationCard, confirmationOf } from "./confirmation.js";
import { openEditEndpoint } from "./endpoint-form.js";
import { endpointName, endpointTitle } from "./endpoints.js";
import { openReplay, recoverButton } from "./recover.js";
import { secretCard } from "./secret.js";
import { endpointBadge } from "./status.js";
import { openTest } from "./test.js";
import { failedCard, missedCard, missedSince } from "./undelivered.js";

export async function endpointView({ subscriptionId }) {
  const load = sharedWithinATick(() => get(endpointPath({ subscriptionId })));
  // The topic only says whether to offer a replay, which the API would refuse anyway.
  const [initial, topic] = await Promise.all([load(), get(topicPath()).catch(() => ({}))]);

  /** A part of the page that is drawn again only when what it `needs` changes, so typing and paging last. */
  const part = (needs, render) =>
    live(
      () => load().then(needs),
      (data) => data && render(data),
      { initial: needs(initial), poll: true },
    );
  const withoutProgress = ({ progress, ...endpoint }) => endpoint;

  const activity = [
    part((each) => !isUnconfirmed(each) && each.progress, totals),
    part(missedSince, (since) => missedCard(initial, since)),
    part(
      ({ progress }) => progress.deadLettersWaiting > 0,
      () => failedCard(initial),
    ),
    attemptsCard(initial),
  ];
  const settings = [
    part(withoutProgress, settingsCard),
    ifWritable(
      secretCard(initial),
      part(withoutProgress, (each) => actionsCard(each, topic)),
    ),
  ];
  return [
    part(withoutProgress, overview),
    h(
      "div",
      { class: "columns uneven" },
      h("div", { class: "stack" }, part(confirmationOf, confirmationCard), activity),
      h("div", { class: "stack" }, settings),
    ),
  ];
}

function sharedWithinATick(load) {
  let pending = null;
  return () => {
    setTimeout(() => (pending = null));
    return (pending ??= load());
  };
}

function overview(endpoint) {
  const stopped = isStopped(endpoint);
  const confirmed = !isUnconfirmed(endpoint);
  const pause = button(stopped ? "Resume" : "Pause", () => setPaused(endpoint, !stopped), {
    class: stopped && "primary",
    "data-focus": "pause",
  });
  return h(
    "div",
    { class: "stack" },
    pageHeader(endpointTitle(endpoint), {
      trail: [link("/endpoints", "Endpoints")],
      status: endpointBadge(endpoint),
      actions: ifWritable(
        button("Edit", () => openEditEndpoint(endpoint.subscriptionId)),
        confirmed && [pause, button("Send test", () => openTest(endpoint), { class: !stopped && "primary" })],
      ),
    }),
    confirmed && advice(endpoint),
  );
}

function advice(endpoint) {
  const { status, statusReason, stoppedAt, failingSince, breakerOpen } = endpoint;
  const strong = (...text) => h("strong", {}, text);
  const since = stoppedAt && [" since ", time(stoppedAt)];
  if (status === "Paused") {
    return notice("plain", strong("Paused", since, "."), " Events are kept, and sent when it is resumed.");
  }
  if (status === "Disabled") {
    const reason = statusReason && `, because ${inPlainWords(statusReason)}`;
    return notice(
      "bad",
      strong("Disabled", since),
      reason,
      ". Events are kept. Fix it, send a test, and resume it.",
    );
  }
  if (!failingSince) return null;
  return notice(
    "bad",
    strong("Every attempt has failed since ", time(failingSince), "."),
    breakerOpen && " Retries are held back until one gets through.",
    ifWritable(
      " Fix it or change its URL, and then ",
      recoverButton("recover the events that failed", endpoint, { style: "text" }),
      ".",
    ),
  );
}

async function setPaused(endpoint, paused) {
  await patch(endpointPath(endpoint), { paused });
  toast(paused ? "Paused the endpoint." : "Resumed the endpoint.");
  pollFaster();
  await refresh();
}

function totals({ delivered, backlog, deadLettersWaiting: failed, deadLettersWaitingCapped: capped }) {
  return figures(
    ["Delivered, all time", number(delivered)],
    ["Waiting now", number(backlog)],
    ["Failed, not yet resent", atLeast(failed, capped), failed > 0 && "bad"],
  );
}

function settingsCard({ eventTypes, filterPolicy, deliveryPolicy: policy, headerNames, createdAt }) {
  const delays = policy.guarantee === "atMostOnce" ? [] : policy.retryDelaysSeconds;
  const seconds = delays.reduce((sum, each) => sum + each, 0);
  const span = seconds < 3600 ? duration(seconds) : counted(Math.floor(seconds / 3600), "hour");
  const lines = (names) => names.map((name) => h("div", {}, code(name)));
  const values = facts({
    "Event types": eventTypes ? lines(eventTypes) : "All events",
    Filter: filterPolicy ? code(JSON.stringify(filterPolicy)) : false,
    "Rate limit": policy.maxPerSecond ? `${number(policy.maxPerSecond)} a second` : "None",
    Headers: headerNames.length > 0 && lines(headerNames),
    Timeout: duration(policy.timeoutSeconds),
    Retries: delays.length ? `${delays.length}, over ${span}` : "None",
    Added: time(createdAt),
  });
  return card("Settings", padded(values));
}

function actionsCard(endpoint, topic) {
  const action = (text, control) => h("li", {}, h("p", { class: "muted" }, text), control);
  const opening = (label, open) => button(label, () => open(endpoint), { class: "small" });
  const resending = !isUnconfirmed(endpoint) && [
    action("Resend the events that failed.", recoverButton("Recover", endpoint)),
    topic.type !== "fifo" && action("Send all past events again.", opening("Replay", openReplay)),
  ];
  const removing = action("Stop sending here for good.", opening("Remove", openRemove));
  return card("Manage", h("ul", { class: "actions" }, resending, removing));
}

function openRemove(endpoint) {
  openForm("Remove this endpoint?", {
    fields: h(
      "p",
      {},
      code(endpointName(endpoint)),
      " will get no more events, and those that are waiting for it are discarded. This cannot be undone.",
    ),
    submitLabel: "Remove endpoint",
    tone: "danger",
    submit: () => remove(endpointPath(endpoint)),
    done() {
      toast("Removed the endpoint.");
      go("/endpoints");
    },
  });
}
