// Finding a queue's dead letters from what was typed.

import { idIn } from "../api/ids.js";
import { addressOf } from "../ui/address.js";
import { h } from "../ui/dom.js";
import { link } from "../ui/page.js";
import { pagesOf } from "../ui/table.js";
import { subscriptionName } from "./subscriptions.js";

const MAX_NAMED = 5;

export const lettersAddress = (dlq, search) => addressOf("/dead-letters", { dlq, search });

/** The API's query for a text. It looks up the letters of an id, but reads the whole queue for a `search`. */
function selectionOf(text) {
  const messageId = idIn(text, "msg");
  if (messageId) return { messageId };
  const subscriptionId = idIn(text, "sub");
  return subscriptionId ? { subscriptionId } : { search: idIn(text, "top") ?? text };
}

export const letterPages = (dlq, text) =>
  pagesOf(`/v1/dlqs/${dlq}/messages`, "messages", {
    query: { ...selectionOf(text), order: "newest", expand: true },
  });

/**
 * The subscription of a page of search results, if it has just one and the search finds all its letters.
 * A redrive selects by subscription, and must take no letter that the search leaves out.
 */
export function soleSubscription(text, letters) {
  const { subscriptionId, search } = selectionOf(text);
  const [first, ...others] = subscriptionsOf(letters);
  // A letter that was not found by its reference was found by its subscription or its topic.
  const foundByOwner = ({ clientRef }) => !clientRef?.toLowerCase().startsWith(search.toLowerCase());
  return others.length === 0 && (subscriptionId || (search && letters.some(foundByOwner))) ? first : null;
}

/** Names the subscription that was searched for by id, or links to each one that another search has found. */
export function whoseLetters(dlq, text, letters) {
  const subscriptions = subscriptionsOf(letters);
  if (!text || subscriptions.length === 0) return null;
  const note = (...words) => h("p", { class: "list-note" }, words, ".");
  if (selectionOf(text).subscriptionId) {
    return note("Only the dead letters of ", h("strong", {}, subscriptionName(subscriptions[0])));
  }

  function narrowTo(subscription, index) {
    const element = link(lettersAddress(dlq, subscription.subscriptionId), subscriptionName(subscription));
    element.ariaLabel = `Dead letters of ${element.textContent}`;
    return [index > 0 && ", ", element];
  }

  const named = subscriptions.slice(0, MAX_NAMED).map(narrowTo);
  return note("See all the dead letters of one subscription: ", named);
}

function subscriptionsOf(letters) {
  const entry = ({ subscription, subscriptionId }) => [subscriptionId, { ...subscription, subscriptionId }];
  return [...new Map(letters.map(entry)).values()];
}
