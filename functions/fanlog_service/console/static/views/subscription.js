import { get, patch } from "../api/client.js";
import { isUnconfirmed } from "../api/status.js";
import { h } from "../ui/dom.js";
import { atLeast, code, counted, number, time } from "../ui/format.js";
import { live, refresh, reload } from "../ui/live.js";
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
import { confirmationNotice } from "./confirmation.js";
import { deadLettersAddress } from "./dead-letters.js";
import { policyCard } from "./delivery-policy.js";
import { openDeleteSubscription, openEditSubscription } from "./edit-subscription.js";
import { filterCard } from "./filter.js";
import { healthOf } from "./health.js";
import { messageFinder } from "./message-finder.js";
import { openPortalLink } from "./portal-link.js";
import { openReplay } from "./replay.js";
import { routeLinks } from "./route-names.js";
import { healthBadge, subscriptionName } from "./subscriptions.js";
import { linkToTopicOf } from "./topics.js";
import { writeButton } from "./write-button.js";

export async function subscriptionView({ subscriptionId }) {
  const path = `/v1/subscriptions/${subscriptionId}`;
  let latest = await get(path);
  // The settings follow the figures' call, and are not drawn again each time that a figure changes.
  const configuration = live(() => ({ ...latest, progress: null }), configurationOf, {
    initial: { ...latest, progress: null },
  });

  async function load() {
    latest = await get(path);
    reload(configuration);
    return latest;
  }

  const question = card(
    "Did it get a message?",
    padded(
      h("p", { class: "muted" }, "See every attempt at one message, or why there was none."),
      messageFinder(`/subscriptions/${subscriptionId}`, "Check"),
    ),
  );
  return [
    live(load, overview, { initial: latest, poll: true }),
    latest.protocol === "pull"
      ? question
      : [
          h("div", { class: "columns uneven" }, chartCard(subscriptionId), question),
          attemptsCard(subscriptionId),
        ],
    configuration,
  ];
}

function overview(subscription) {
  const { protocol, externalId, endpoint, progress } = subscription;
  const { tone, advice } = healthOf(subscription);
  const confirmed = !isUnconfirmed(subscription);
  return h(
    "div",
    { class: "stack" },
    pageHeader(subscriptionName(subscription), {
      trail: [link("/subscriptions", "Subscriptions")],
      status: healthBadge(subscription),
      about: [linkToTopicOf(subscription), " → ", (externalId && endpoint) || protocol],
      actions: [
        refreshButton(),
        writeButton("Edit", () => openEditSubscription(subscription)),
        confirmed && [writeButton("Replay", () => openReplay(subscription)), pauseButton(subscription)],
        writeButton("Delete", () => openDeleteSubscription(subscription)),
      ],
    }),
    confirmed && advice && notice(tone, advice),
    confirmationNotice(subscription),
    subscription.warnings.map((warning) => notice("warn", warning)),
    totals(subscription),
    progress.partitions && lag(progress.partitions),
  );
}

function totals(subscription) {
  const { progress } = subscription;
  const captioned = (caption) => (name) => [name, " ", h("small", {}, caption)];
  const [now, lifetime] = ["Waiting now", "Lifetime total"].map(captioned);
  const waiting = atLeast(progress.deadLettersWaiting, progress.deadLettersWaitingCapped);
  const letters = link(deadLettersAddress(subscription), waiting);
  letters.ariaLabel = `Dead letters waiting: ${waiting}`;
  letters.dataset.focus = "letters";
  return figures(
    [now("Backlog"), number(progress.backlog)],
    [now("Dead letters"), progress.deadLettersWaiting > 0 ? letters : waiting],
    [lifetime("Delivered"), number(progress.delivered)],
    [lifetime("Failed attempts"), number(progress.failed)],
    [lifetime("Dead-lettered"), number(progress.deadLettered)],
    [lifetime("Dropped"), number(progress.dropped), progress.dropped > 0 && "warn"],
  );
}

function pauseButton({ subscriptionId, status }) {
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

function configurationOf(subscription) {
  const { topicId, topicName: name, portal } = subscription;
  const portalLink =
    portal && writeButton("Portal link", () => openPortalLink({ topicId, name }), { class: "small" });
  return h(
    "div",
    { class: "stack" },
    columns(card("Settings", padded(settings(subscription)), portalLink), policyCard(subscription)),
    filterCard(subscription),
  );
}

function settings(subscription) {
  const { protocol, headerNames, routeIds, eventTypes, pendingEndpoint } = subscription;
  return facts({
    Id: copyable(subscription.subscriptionId, "subscription id"),
    Protocol: subscription.snsArn ? `${protocol}, with Amazon SNS's envelopes` : protocol,
    ARN: subscription.snsArn && code(subscription.snsArn),
    Endpoint: protocol !== "pull" && code(subscription.endpoint),
    "Pending endpoint": pendingEndpoint ? code(pendingEndpoint) : false,
    "Event types": eventTypes ? code(eventTypes.join(", ")) : "All",
    Portal: subscription.portal ? "Shown in the topic's portal" : false,
    Routes: routeIds.length > 0 && routeLinks(routeIds),
    Headers: headerNames.length > 0 && headerNames.join(", "),
    "Dead-letter queue": link(deadLettersAddress(subscription), subscription.redrivePolicy.dlq),
    Created: time(subscription.createdAt),
  });
}
