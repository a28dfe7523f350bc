// Finding a queue's dead letters from what was typed. The API selects them only by message or by subscription,
// so a name or a client reference is first turned into a few of those.

import { get } from "../api/client.js";
import { fitsLabel, idIn } from "../api/ids.js";
import { addressOf } from "../ui/address.js";
import { h } from "../ui/dom.js";
import { code } from "../ui/format.js";
import { link } from "../ui/page.js";
import { fillPage, pagesOf } from "../ui/table.js";
import { subscriptionName, subscriptionPages } from "./subscriptions.js";

// Each one takes a request of its own.
const MAX_MATCHES = 5;
const TOPIC_NAME = /^[\w.-]{1,128}$/;
const NO_MATCH = { subscriptions: [], messages: [], more: false };

export const letterPages = (dlq, selection) =>
  pagesOf(`/v1/dlqs/${dlq}/messages`, "messages", { query: { ...selection, order: "newest", expand: true } });

/**
 * Gives a `loadPage`. Once that has loaded, `matched()` is what the text named, and `redrivable()` says whether
 * one redrive can select exactly these letters: with `all`, or with a `subscription`.
 */
export function letterSearch(dlq, text) {
  let matched = null;

  async function loadPage(token, found) {
    if (!text) return letterPages(dlq)(token, found);
    if (token === null || matched === null) matched = await match(text);
    return pageAcross(dlq, matched, token, found);
  }

  function redrivable() {
    if (!text) return { all: true };
    const { subscriptions, messages, more } = matched;
    return { subscription: subscriptions.length === 1 && messages.length === 0 && !more && subscriptions[0] };
  }

  const byId = idIn(text, "msg") || idIn(text, "sub");
  return {
    loadPage,
    matched: () => matched && { ...matched, dlq },
    redrivable,
    costly: text !== "" && !idIn(text, "sub"),
    advice: byId
      ? "The search box at the top finds a message's dead letters in every queue."
      : "A client reference must match exactly, and its message must still be in the topic's log.",
  };
}

/** Says what a search was taken to mean. */
export function whoseLetters(matched) {
  if (!matched || matched.subscriptions.length + matched.more === 0) return null;
  const { dlq, subscriptions, messages, more } = matched;
  const only = (each) =>
    subscriptions.length + messages.length === 1
      ? h("strong", {}, subscriptionName(each))
      : link(addressOf("/dead-letters", { dlq, search: each.subscriptionId }), subscriptionName(each));
  const named = [...subscriptions.map(only), ...messages.map(({ messageId }) => code(messageId))];
  return h(
    "p",
    { class: "list-note" },
    "Only the dead letters of ",
    named.map((each, index) => [index > 0 && ", ", each]),
    ". ",
    more && h("strong", {}, "More match than these: narrow the search."),
  );
}

async function match(text) {
  const messageId = idIn(text, "msg");
  if (messageId) return { ...NO_MATCH, messages: [{ messageId }] };
  const subscriptionId = idIn(text, "sub");
  if (subscriptionId) {
    // The letters of a deleted subscription stay, so its name is optional.
    const subscription = await get(`/v1/subscriptions/${subscriptionId}`).catch(() => ({ subscriptionId }));
    return { ...NO_MATCH, subscriptions: [subscription] };
  }
  const [subscriptions, messages] = await Promise.all([subscriptionsNamed(text), messagesWith(text)]);
  return {
    subscriptions: subscriptions.items,
    messages: messages.items,
    more: subscriptions.next !== null || messages.next !== null,
  };
}

/** A whole name means that customer alone, not also those whose names start with it. */
async function subscriptionsNamed(text) {
  const page = await fillPage(subscriptionPages({ search: text, pageSize: MAX_MATCHES }));
  const exact = page.items.filter(({ externalId }) => externalId?.toLowerCase() === text.toLowerCase());
  if (exact.length > 0) return { items: exact, next: exact.length < page.items.length ? null : page.next };
  const topicId = idIn(text, "top") ?? (await topicNamed(text))?.topicId;
  if (!topicId) return page;
  // Where each customer has a topic, that is the customer's name.
  const query = { pageSize: MAX_MATCHES };
  return fillPage(pagesOf(`/v1/topics/${topicId}/subscriptions`, "subscriptions", { query }));
}

async function topicNamed(text) {
  if (!TOPIC_NAME.test(text)) return null;
  const { topics } = await get("/v1/topics", { search: text, pageSize: MAX_MATCHES });
  return topics.find(({ name }) => name.toLowerCase() === text.toLowerCase());
}

function messagesWith(clientRef) {
  if (!fitsLabel(clientRef)) return { items: [], next: null };
  return fillPage(pagesOf("/v1/messages", "messages", { query: { clientRef, pageSize: MAX_MATCHES } }));
}

/** The letters of each match in turn. A token is the number of a match, a colon, and the API's own token. */
async function pageAcross(dlq, { subscriptions, messages }, token, found) {
  const selections = [
    ...subscriptions.map(({ subscriptionId }) => ({ subscriptionId })),
    ...messages.map(({ messageId }) => ({ messageId })),
  ];
  const [, digits = 0, own] = token?.match(/^(\d+):(.*)$/) ?? [];
  const index = Number(digits);
  if (index >= selections.length) return { items: [], next: null };
  const page = await letterPages(dlq, selections[index])(own || null, found);
  const listedAlready = (letter) =>
    selections.slice(0, index).some(({ subscriptionId }) => subscriptionId === letter.subscriptionId);
  const following = index + 1 < selections.length ? `${index + 1}:` : null;
  return {
    ...page,
    items: page.items.filter((letter) => !listedAlready(letter)),
    next: page.next === null ? following : `${index}:${page.next}`,
  };
}
