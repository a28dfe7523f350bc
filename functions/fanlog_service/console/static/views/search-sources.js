// Where the search box looks. Each source has a `title`, a `loadPage`, the `columns` and `addressOf` of what it
// finds, and perhaps the address at which to `seeAll`. A `lastResort` is tried only if the others find nothing.

import { get } from "../api/client.js";
import { fitsLabel, idIn } from "../api/ids.js";
import { looksLikePhone } from "../api/phones.js";
import { addressOf } from "../ui/address.js";
import { code, NONE, time, words } from "../ui/format.js";
import { link } from "../ui/page.js";
import { fillPage, PAGE_SIZE, pageOfOne, pagesOf, twoLines } from "../ui/table.js";
import { listQueues, queuesByNeed } from "./dead-letters.js";
import { publishedOf, recipientOf } from "./letter.js";
import { letterPages, lettersAddress } from "./letter-search.js";
import { messageAddress, messageLink } from "./message.js";
import { outboundBadges } from "./outbound.js";
import { listRoutes } from "./route-names.js";
import {
  healthBadge,
  subscriptionAddress,
  subscriptionCell,
  subscriptionPages,
  subscriptionsAddress,
  topicColumn,
} from "./subscriptions.js";
import { sourceText, suppressionAddress, suppressionPath } from "./suppressions.js";
import { topicLink, topicPages, typeBadge } from "./topics.js";

// Each queue takes a request of its own.
const MAX_QUEUES = 25;

export function sourcesFor(text) {
  const id = idIn(text);
  // An id may be a client reference too: an SMS subscription gives each outbound its message's.
  const clientRef = text.toLowerCase() === id ? id : text;
  const byReference = fitsLabel(clientRef) ? [messages({ clientRef }), outboundsWith(clientRef)] : [];
  if (!id) {
    // Only reading a queue finds the reference of a message that has left the log.
    const inQueues = { ...letters(text), lastResort: true };
    const byNumber = looksLikePhone(text) && fitsLabel(text) ? [suppressions(text), outboundsTo(text)] : [];
    return [
      ...byNumber,
      subscriptions(text),
      topics(text),
      routes(routesNamed(text)),
      ...byReference,
      inQueues,
    ];
  }
  const byId = {
    top: [topics(id)],
    sub: [subscriptions(id)],
    msg: [messages({ messageId: id }), letters(id)],
    rte: [routes(pageOfOne(`/v1/routes/${id}`))],
    out: [outbounds(pageOfOne(`/v1/outbound/${id}`))],
  };
  return [...byId[id.slice(0, 3)], ...byReference];
}

const subscriptions = (search) => ({
  title: "Subscriptions",
  loadPage: subscriptionPages({ search }),
  addressOf: subscriptionAddress,
  seeAll: subscriptionsAddress({ search }),
  columns: [["Subscription", (each) => subscriptionCell(each), "wide"], topicColumn, ["Health", healthBadge]],
});

const topics = (search) => ({
  title: "Topics",
  loadPage: topicPages(search),
  addressOf: ({ topicId }) => `/topics/${topicId}`,
  seeAll: addressOf("/topics", { search }),
  columns: [
    ["Name", topicLink, "wide"],
    ["Type", typeBadge],
    ["Id", (topic) => code(topic.topicId)],
  ],
});

const messages = (query) => ({
  title: "Messages",
  loadPage: pagesOf("/v1/messages", "messages", { query }),
  addressOf: messageAddress,
  columns: [
    ["Message", (each) => twoLines(messageLink(each), each.eventType, each.clientRef), "wide ids"],
    topicColumn,
    ["Published", (each) => time(each.publishedAt)],
  ],
});

function letters(text) {
  const address = ({ dlq, messageId }) => lettersAddress(dlq, messageId);

  async function lettersIn({ name }) {
    const { items, next } = await fillPage(letterPages(name, text));
    return { items: items.map((letter) => ({ ...letter, dlq: name })), more: next !== null };
  }

  async function loadPage() {
    const queues = queuesByNeed(await listQueues());
    const pages = await Promise.all(queues.slice(0, MAX_QUEUES).map(lettersIn));
    const more = queues.length > MAX_QUEUES || pages.some((page) => page.more);
    // With a size of 0, `fillPage` does not ask again, and `next` only says that there may be more.
    return { items: pages.flatMap((page) => page.items), next: more ? "" : null, size: 0 };
  }

  return {
    title: "Dead letters",
    loadPage,
    addressOf: address,
    seeAll: lettersAddress(null, text),
    columns: [
      [
        "Dead letter",
        (each) => twoLines(link(address(each), `In ${each.dlq}`), words(each.reason), each.lastError),
        "wide",
      ],
      ["Subscription", (each) => twoLines(recipientOf(each))],
      topicColumn,
      ["Published", publishedOf],
    ],
  };
}

const routesNamed = (text) => async () => {
  const all = await listRoutes();
  return { items: all.filter(({ name }) => name.toLowerCase().includes(text.toLowerCase())), next: null };
};

function routes(loadPage) {
  const address = ({ routeId }) => `/routes/${routeId}`;
  return {
    title: "Routes",
    loadPage,
    addressOf: address,
    columns: [
      ["Route", (route) => link(address(route), route.name), "wide"],
      ["Provider", (route) => route.provider],
      ["Id", (route) => code(route.routeId)],
    ],
  };
}

const outboundsWith = (clientRef) => ({
  ...outbounds(pagesOf("/v1/outbound", "outbound", { query: { clientRef } })),
  seeAll: addressOf("/outbound", { clientRef }),
});

function outboundsTo(recipient) {
  async function loadPage(pageToken) {
    const page = await get("/v1/outbound", { recipient, pageSize: PAGE_SIZE, pageToken });
    // While earlier outbounds are being indexed, there may be more although there is no next page.
    return { items: page.outbound, next: page.nextPageToken ?? (page.complete ? null : ""), size: 0 };
  }

  const seeAll = addressOf("/outbound", { recipient });
  return { ...outbounds(loadPage), title: "Outbound to this number", seeAll };
}

const suppressions = (number) => ({
  title: "Suppressions",
  loadPage: pageOfOne(suppressionPath(number)),
  addressOf: suppressionAddress,
  columns: [
    ["Number", (each) => link(suppressionAddress(each), each.number)],
    ["Why", sourceText, "wide"],
    ["Since", (each) => time(each.createdAt)],
  ],
});

function outbounds(loadPage) {
  const address = ({ outboundId }) => `/outbound/${outboundId}`;
  return {
    title: "Outbound",
    loadPage,
    addressOf: address,
    columns: [
      ["Outbound", (each) => link(address(each), code(each.outboundId))],
      ["Recipient", (each) => each.recipient ?? NONE, "wide"],
      ["State", outboundBadges],
      ["Updated", (each) => time(each.updatedAt)],
    ],
  };
}
