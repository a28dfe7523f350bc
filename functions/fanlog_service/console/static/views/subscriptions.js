import { idIn } from "../api/ids.js";
import { addressOf } from "../ui/address.js";
import { badge } from "../ui/badges.js";
import { h } from "../ui/dom.js";
import { choiceFilter, filteredList, textFilter } from "../ui/filters.js";
import { atLeast, NONE, number } from "../ui/format.js";
import { card, link, pageHeader, refreshButton } from "../ui/page.js";
import { empty } from "../ui/states.js";
import { pagedTable, pageOfOne, pagesOf, twoLines } from "../ui/table.js";
import { deadLettersAddress } from "./dead-letters.js";
import { CONCERNS, healthOf } from "./health.js";
import { openNewSubscription } from "./new-subscription.js";
import { linkToTopicOf } from "./topics.js";
import { writeButton } from "./write-button.js";

// Few, so that the topic's log is in view below them.
const LISTED_ON_TOPIC = 5;

export const subscriptionName = (each) => each.externalId ?? each.endpoint ?? each.subscriptionId;
export const subscriptionAddress = ({ subscriptionId }) => `/subscriptions/${subscriptionId}`;
export const subscriptionLink = (each) => link(subscriptionAddress(each), subscriptionName(each));
export const subscriptionsAddress = (filters) => addressOf("/subscriptions", filters);

export function healthBadge(subscription) {
  const { label, tone } = healthOf(subscription);
  return badge(label, tone);
}

/** Its name above its endpoint. Another account's has no page to link to. */
export const subscriptionCell = (each, own = true) =>
  twoLines(
    own ? subscriptionLink(each) : subscriptionName(each),
    each.externalId && each.endpoint ? each.endpoint : each.protocol,
    (each.filterPolicy || each.eventTypes) && "filtered",
    !own && `account ${each.accountId}`,
  );

export const topicColumn = ["Topic", (each) => h("div", { class: "clip" }, linkToTopicOf(each)), "narrow"];

const filtersOf = (searchLabel) => ({
  search: textFilter(searchLabel, "The start of an external id or of a host"),
  health: choiceFilter("Health", [["", "Any"], ...Object.entries(CONCERNS)]),
});

export function subscriptionsView() {
  const { bar, list } = filteredList(filtersOf("Name, host, URL or id"), ({ search, health }) =>
    subscriptionsTable(subscriptionPages({ search, health, expand: true }), nothingFound(search, health), [
      topicColumn,
    ]),
  );
  const about =
    "Each subscription gets its topic's messages at its own pace. Its backlog is how far it lags.";
  const create = writeButton("New subscription", () => openNewSubscription(), { class: "primary" });
  return [
    pageHeader("Subscriptions", { about, actions: [refreshButton(), create] }),
    card(null, [bar, list]),
  ];
}

export const topicSubscriptions = (topicId) =>
  searchableSubscriptions(topicId, { expand: true, pageSize: LISTED_ON_TOPIC }, (loadPage, noMatch) =>
    subscriptionsTable(loadPage, noMatch ?? nothingFound()),
  );

/** A topic's subscriptions under a filter bar. `tableOf(loadPage, noMatch)` makes their table. */
export function searchableSubscriptions(topicId, query, tableOf) {
  const { bar, list } = filteredList(filtersOf("Name, host or URL"), (values) => {
    const path = `/v1/topics/${topicId}/subscriptions`;
    const loadPage = pagesOf(path, "subscriptions", { query: { ...query, ...values } });
    const advice = "Only your own are searched, by the start of an external id, a host or a URL.";
    const filtered = values.search || values.health;
    return tableOf(loadPage, filtered ? empty("No subscription matches", advice) : null);
  });
  return [bar, list];
}

/** A `loadPage` for the subscription whose id is in `search`, or else for the API's own search. */
export function subscriptionPages(query) {
  const id = idIn(query.search, "sub");
  if (!id) return pagesOf("/v1/subscriptions", "subscriptions", { query });
  return async () => {
    const { items } = await pageOfOne(`/v1/subscriptions/${id}`)();
    return { items: items.filter(({ health }) => !query.health || health === query.health), next: null };
  };
}

function subscriptionsTable(loadPage, whenEmpty, moreColumns = []) {
  // A topic's owner is not shown the progress of other accounts.
  const count = (name) => (each) => (each.progress ? number(each.progress[name]) : NONE);
  return pagedTable({
    label: "Subscriptions",
    poll: true,
    loadPage,
    columns: [
      ["Subscription", (each) => subscriptionCell(each, Boolean(each.progress)), "wide"],
      ...moreColumns,
      ["Health", healthBadge],
      ["Backlog", count("backlog"), "end"],
      ["Dead letters waiting", lettersWaiting, "end"],
      ["Delivered in total", count("delivered"), "end"],
    ],
    whenEmpty,
  });
}

function lettersWaiting(subscription) {
  if (!subscription.progress) return NONE;
  const { deadLettersWaiting: count, deadLettersWaitingCapped: capped } = subscription.progress;
  const text = atLeast(count, capped);
  if (count === 0 && !capped) return text;
  const element = link(deadLettersAddress(subscription), text);
  element.ariaLabel = `${text} waiting for ${subscriptionName(subscription)}`;
  return element;
}

function nothingFound(search, health) {
  if (search) {
    const which = health ? `that is ${CONCERNS[health].toLowerCase()} ` : "";
    return empty(
      `No subscription ${which}matches`,
      "Give the start of an external id or a host, a URL, or an id.",
    );
  }
  if (health)
    return empty(`No subscription is ${CONCERNS[health].toLowerCase()}`, "Choose Any to see them all.");
  return empty("No subscriptions yet", "Subscribe a webhook, a queue or a pull consumer to get messages.");
}
