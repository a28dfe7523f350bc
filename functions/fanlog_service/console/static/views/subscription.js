import { get, nullIfAbsent, patch } from "../api/client.js";
import { h } from "../ui/dom.js";
import { code, counted, duration, number, time, words } from "../ui/format.js";
import { live, refresh } from "../ui/live.js";
import {
  card,
  columns,
  copyable,
  facts,
  figures,
  link,
  padded,
  pageHeader,
  refreshButton,
} from "../ui/page.js";
import { notice } from "../ui/states.js";
import { table } from "../ui/table.js";
import { toast } from "../ui/toast.js";
import { attemptsCard, chartCard } from "./attempts.js";
import { deadLettersAddress } from "./dead-letters.js";
import { filterCard } from "./filter.js";
import { healthOf } from "./health.js";
import { messageFinder } from "./message-browser.js";
import { healthBadge, subscriptionName } from "./subscriptions.js";
import { topicLink } from "./topics.js";
import { writeButton } from "./write-button.js";

export async function subscriptionView({ subscriptionId }) {
  const load = () => get(`/v1/subscriptions/${subscriptionId}`);
  const initial = await load();
  const topic = await get(`/v1/topics/${initial.topicId}`).catch(nullIfAbsent);
  const question = card(
    "Did it get a message?",
    padded(
      h("p", { class: "muted" }, "See every attempt at one message, or why there was none."),
      messageFinder(`/subscriptions/${subscriptionId}`, "Check"),
    ),
  );
  const configuration = (each) => columns(card("Settings", padded(settings(each))), filterCard(each));
  return [
    live(load, (each) => overview(each, topic), { initial, poll: true }),
    initial.protocol === "pull"
      ? question
      : [
          h("div", { class: "columns uneven" }, chartCard(subscriptionId), question),
          attemptsCard(subscriptionId),
        ],
    live(load, configuration, { initial }),
  ];
}

function overview(subscription, topic) {
  const { protocol, externalId, endpoint, progress } = subscription;
  const { tone, advice } = healthOf(subscription);
  const deadLetters = link(deadLettersAddress(subscription), number(progress.deadLettered));
  deadLetters.ariaLabel = `${number(progress.deadLettered)} dead-lettered`;
  return h(
    "div",
    { class: "stack" },
    pageHeader(subscriptionName(subscription), {
      trail: [link("/subscriptions", "Subscriptions")],
      status: healthBadge(subscription),
      about: [topic ? topicLink(topic) : subscription.topicId, " → ", (externalId && endpoint) || protocol],
      actions: [refreshButton(), pauseButton(subscription)],
    }),
    advice && notice(tone, advice),
    subscription.pendingEndpoint && changeOfEndpoint(subscription),
    subscription.warnings.map((warning) => notice("warn", warning)),
    figures(
      ["Backlog", number(progress.backlog)],
      ["Delivered", number(progress.delivered)],
      ["Failed attempts", number(progress.failed), progress.failed > 0 && "bad"],
      ["Dead-lettered", deadLetters],
      ["Dropped", number(progress.dropped), progress.dropped > 0 && "warn"],
    ),
    progress.partitions && lag(progress.partitions),
  );
}

function changeOfEndpoint({ pendingEndpoint, confirmationError }) {
  const failure = confirmationError && ` Its confirmation request failed: ${confirmationError}.`;
  return notice("warn", code(pendingEndpoint), " becomes the endpoint once it confirms.", failure);
}

function pauseButton({ subscriptionId, status }) {
  if (status === "PendingConfirmation") return null;
  const paused = status === "Confirmed";

  async function toggle() {
    await patch(`/v1/subscriptions/${subscriptionId}`, { paused });
    toast(paused ? "Paused the subscription." : "Resumed the subscription.");
    await refresh();
  }

  return writeButton(paused ? "Pause" : "Resume", toggle, {
    class: !paused && "primary",
    "data-focus": "pause",
  });
}

function lag(partitions) {
  const behind = partitions.filter((each) => each.endOffset > each.committedOffset);
  const headings = [
    ["Partition", (each) => each.partition],
    ["Committed offset", (each) => number(each.committedOffset), "end"],
    ["End offset", (each) => number(each.endOffset), "end"],
    ["Lag", (each) => counted(each.endOffset - each.committedOffset, "message"), "end"],
  ];
  return behind.length > 0 && card("Partitions that lag", table("Lag", headings, behind));
}

function settings(subscription) {
  const {
    protocol,
    deliveryPolicy: policy,
    headerNames,
    routeIds,
    eventTypes,
    pendingEndpoint,
  } = subscription;
  const push = protocol !== "pull";
  return facts({
    Id: copyable(subscription.subscriptionId, "subscription id"),
    Protocol: protocol,
    Endpoint: push && code(subscription.endpoint),
    "Pending endpoint": pendingEndpoint ? code(pendingEndpoint) : false,
    "Event types": eventTypes ? code(eventTypes.join(", ")) : "All",
    Portal: subscription.portal ? "Shown in the topic's portal" : false,
    Routes: routeIds.length > 0 && routeIds.map((id) => h("div", {}, link(`/routes/${id}`, code(id)))),
    Guarantee: words(policy.guarantee),
    Timeout: push && duration(policy.timeoutSeconds),
    "Retry delays": push && (policy.retryDelaysSeconds.map(duration).join(", ") || "No retries"),
    "When exhausted": push && words(policy.onExhausted),
    Concurrency: push && `Up to ${number(policy.maxConcurrency)}`,
    Pace: policy.maxPerSecond ? `Up to ${number(policy.maxPerSecond)} a second` : false,
    "Backlog limit":
      policy.maxBacklog !== null && `${number(policy.maxBacklog)}. ${words(policy.overflow)} beyond it`,
    "Delivery limit": policy.maxDeliveries ?? false,
    Headers: headerNames.length > 0 && headerNames.join(", "),
    "Dead-letter queue": link(deadLettersAddress(subscription), subscription.redrivePolicy.dlq),
    Created: time(subscription.createdAt),
  });
}
