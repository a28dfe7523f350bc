import { get, getAll, nullIfAbsent } from "../api/client.js";
import { badge } from "../ui/badges.js";
import { h } from "../ui/dom.js";
import { muted, NONE, number } from "../ui/format.js";
import { card, link, pageHeader, refreshButton } from "../ui/page.js";
import { empty } from "../ui/states.js";
import { pagedTable, pagesOf } from "../ui/table.js";
import { healthOf } from "./health.js";
import { openNewSubscription } from "./new-subscription.js";
import { topicLink } from "./topics.js";
import { writeButton } from "./write-button.js";

export const subscriptionName = (each) => each.externalId ?? each.endpoint ?? each.subscriptionId;
export const subscriptionLink = (each) =>
  link(`/subscriptions/${each.subscriptionId}`, subscriptionName(each));

export function healthBadge(subscription) {
  const { label, tone } = healthOf(subscription);
  return badge(label, tone);
}

export function subscriptionsView() {
  const create = async () => openNewSubscription(await getAll("/v1/topics", "topics"));
  const about =
    "Each subscription gets its topic's messages at its own pace. Its backlog is how far it lags.";
  const actions = [refreshButton(), writeButton("New subscription", create, { class: "primary" })];
  return [pageHeader("Subscriptions", { about, actions }), card(null, subscriptionsTable())];
}

/** One topic's subscriptions, or else the account's. */
export function subscriptionsTable(topicId) {
  const topics = new Map();

  function topicOf({ topicId: id }) {
    if (!topics.has(id))
      topics.set(
        id,
        get(`/v1/topics/${id}`).catch(() => null),
      );
    return topics.get(id);
  }

  // A list carries no progress, and a topic's owner cannot read that of other accounts.
  async function complete(listed) {
    const own = await get(`/v1/subscriptions/${listed.subscriptionId}`).catch(nullIfAbsent);
    return { ...(own ?? listed), topic: topicId ? null : await topicOf(listed) };
  }

  const count = (name) => (each) => (each.progress ? number(each.progress[name]) : NONE);
  return pagedTable({
    label: "Subscriptions",
    loadPage: pagesOf(
      topicId ? `/v1/topics/${topicId}/subscriptions` : "/v1/subscriptions",
      "subscriptions",
      {
        complete,
      },
    ),
    columns: [
      ["Subscription", identification, "wide"],
      !topicId && ["Topic", (each) => (each.topic ? topicLink(each.topic) : each.topicId)],
      ["Health", healthBadge],
      ["Backlog", count("backlog"), "end"],
      ["Delivered", count("delivered"), "end"],
      ["Dead-lettered", count("deadLettered"), "end"],
    ].filter(Boolean),
    whenEmpty: empty(
      "No subscriptions yet",
      "Subscribe a webhook, a queue or a pull consumer to get messages.",
    ),
  });
}

function identification(each) {
  const remarks = [
    each.externalId && each.endpoint ? each.endpoint : each.protocol,
    each.filterPolicy && "filtered",
    !each.progress && `account ${each.accountId}`,
  ];
  return [
    h("div", { class: "clip" }, each.progress ? subscriptionLink(each) : subscriptionName(each)),
    h("small", { class: "clip" }, muted(remarks.filter(Boolean).join(" · "))),
  ];
}
