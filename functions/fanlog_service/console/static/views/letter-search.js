// Finding a queue's dead letters from what was typed. The API selects them only by message or by subscription,
// so a name or a client reference is first turned into a few of those.

import { get } from "../api/client.js";
import { fitsLabel, idIn } from "../api/ids.js";
import { addressOf } from "../ui/address.js";
import { h } from "../ui/dom.js";
import { code } from "../ui/format.js";
import { link } from "../ui/page.js";
import { empty } from "../ui/states.js";
import { fillPage, pagesOf } from "../ui/table.js";
import { subscriptionName, subscriptionPages } from "./subscriptions.js";

// Each one takes a request of its own.
const MAX_MATCHES = 5;
const SCANNED_PER_CALL = 1000;
const TOPIC_NAME = /^[\w.-]{1,128}$/;
const NO_MATCH = { subscriptions: [], messages: [], more: false };

const letterPages = (dlq, selection) =>
  pagesOf(`/v1/dlqs/${dlq}/messages`, "messages", { query: { ...selection, order: "newest", expand: true } });

/**
 * Gives a `loadPage`. Once that has loaded, `note()` says what the text was taken to mean, and `redrivable()`
 * says whether one redrive can select exactly these letters: with `all`, or with a `subscription`.
 */
export function letterSearch(dlq, text) {
  let matched = null;

  async function loadPage(token, found) {
    if (!text) return letterPages(dlq)(token, found);
    matched ??= await match(dlq, text);
    return pageAcross(dlq, matched, token, found);
  }

  function redrivable() {
    if (!text) return { all: true };
    const { subscriptions, messages, more } = matched;
    return { subscription: subscriptions.length === 1 && messages.length === 0 && !more && subscriptions[0] };
  }

  function nothingFound() {
    if (!text) return empty("No dead letters", "A message lands here when its retries run out.");
    if (matched.more) return empty("Nothing found so far", "Give a whole name, or a message's id.");
    const advice = "Give an id, a whole client reference, or the start of a subscription's name or host.";
    return empty("No dead letters match in this queue", advice);
  }

  return {
    loadPage,
    note: () => matched && whoseLetters(dlq, matched),
    isPartial: () => matched.more,
    redrivable,
    nothingFound,
    costly: text !== "" && !idIn(text, "sub"),
  };
}

function whoseLetters(dlq, { subscriptions, messages, more }) {
  if (subscriptions.length === 0 && !(more && messages.length > 0)) return null;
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
    more && h("strong", {}, "There may be more matches: narrow the search."),
  );
}

async function match(dlq, text) {
  const messageId = idIn(text, "msg");
  if (messageId) return { ...NO_MATCH, messages: [{ messageId }] };
  const subscriptionId = idIn(text, "sub");
  if (subscriptionId) {
    // The letters of a deleted subscription stay, so its name is optional.
    const subscription = await get(`/v1/subscriptions/${subscriptionId}`).catch(() => ({ subscriptionId }));
    return { ...NO_MATCH, subscriptions: [subscription] };
  }
  const subscriptions = await subscriptionsNamed(text);
  const messages = await messagesWith(text, subscriptions.items.length === 0 && dlq);
  return {
    subscriptions: subscriptions.items,
    messages: messages.items,
    more: subscriptions.next !== null || messages.more,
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

/** A letter may outlast its message, and the index of references with it. So `dlq`, if given, is read too. */
async function messagesWith(clientRef, dlq) {
  if (!fitsLabel(clientRef)) return { items: [], more: false };
  const indexed = pagesOf("/v1/messages", "messages", { query: { clientRef, pageSize: MAX_MATCHES } });
  const pages = await Promise.all([fillPage(indexed), ...(dlq ? [fillPage(scanPages(dlq, clientRef))] : [])]);
  const ids = [...new Set(pages.flatMap(({ items }) => items.map(({ messageId }) => messageId)))];
  const more = ids.length > MAX_MATCHES || pages.some(({ next }) => next !== null);
  const newest = ids.sort().reverse().slice(0, MAX_MATCHES);
  return { items: newest.map((messageId) => ({ messageId })), more };
}

function scanPages(dlq, text) {
  const query = { order: "newest", pageSize: SCANNED_PER_CALL };
  const loadPage = pagesOf(`/v1/dlqs/${dlq}/messages`, "messages", { query });
  return async (token) => {
    const { items, next } = await loadPage(token);
    const found = items.filter(({ clientRef }) => clientRef?.toLowerCase() === text.toLowerCase());
    return { items: found, next, size: MAX_MATCHES };
  };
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
