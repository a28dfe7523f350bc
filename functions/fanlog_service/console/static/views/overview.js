// The home page: what needs attention.

import { get } from "../api/client.js";
import { h } from "../ui/dom.js";
import { atLeast, capitalised, muted, NONE, time } from "../ui/format.js";
import { live, refresh, SLOW_POLL_SECONDS } from "../ui/live.js";
import { card, figures, link, padded, pageHeader, refreshButton } from "../ui/page.js";
import { empty, failure } from "../ui/states.js";
import { fillPage, pagesOf, table } from "../ui/table.js";
import { listQueues, queuesByNeed } from "./dead-letters.js";
import { CONCERNS } from "./health.js";
import { lettersAddress } from "./letter-search.js";
import { subscriptionCell, subscriptionsAddress, topicColumn } from "./subscriptions.js";
import { newTopicButton } from "./topics.js";

const COUNTED = 100;
const LISTED = 5;

export function overviewView() {
  const about = "What is failing, stopped or waiting for you.";
  return [
    pageHeader("Overview", { about, actions: [refreshButton(), newTopicButton()] }),
    live(load, render, { poll: true, pollSeconds: SLOW_POLL_SECONDS }),
  ];
}

/** Each section has a `load` that gives `{items, count, capped}`, and the `columns` of those items. */
const sections = () => [
  concern("failing", "bad"),
  concern("disabled", "bad"),
  letters(),
  concern("paused", "warn"),
  concern("pending", "warn"),
];

function concern(health, tone) {
  const query = { health, pageSize: COUNTED };
  return {
    title: CONCERNS[health],
    tone,
    address: subscriptionsAddress({ health }),
    async load() {
      const { items, next } = await fillPage(pagesOf("/v1/subscriptions", "subscriptions", { query }));
      return { items, count: items.length, capped: next !== null };
    },
    columns: [
      ["Subscription", (each) => subscriptionCell(each), "wide"],
      topicColumn,
      ["Since", since, "end"],
    ],
  };
}

function since({ health, failingSince, stoppedAt, createdAt, statusReason }) {
  const moment = { failing: failingSince, pending: createdAt }[health] ?? stoppedAt;
  return [
    h("div", {}, moment ? time(moment) : NONE),
    statusReason && h("small", { class: "clip muted", title: statusReason }, capitalised(statusReason)),
  ];
}

const letters = () => ({
  title: "Dead letters waiting",
  tone: "bad",
  address: "/dead-letters",
  async load() {
    const items = queuesByNeed(await listQueues());
    const count = items.reduce((sum, { waiting }) => sum + waiting, 0);
    return { items, count, capped: items.some(({ waitingCapped }) => waitingCapped) };
  },
  columns: [
    ["Queue", ({ name }) => link(lettersAddress(name), name), "wide"],
    ["Waiting", ({ waiting, waitingCapped }) => atLeast(waiting, waitingCapped), "end"],
  ],
});

/** A section that fails says so, and leaves the others standing. */
async function load() {
  const account = get("/v1/account").catch(() => null);
  const outcomes = await Promise.allSettled(sections().map((section) => section.load()));
  if (outcomes.every(({ reason }) => reason)) throw outcomes[0].reason;
  const found = outcomes.map(
    ({ value, reason }) => value ?? { error: { ...reason, message: reason.message } },
  );
  return { found, usage: (await account)?.usage };
}

function render({ found, usage }) {
  const all = sections().map((section, index) => ({ ...section, ...found[index] }));
  const notable = all.filter(({ error, count, capped }) => error || count > 0 || capped);
  if (notable.length === 0 && usage?.subscriptions === 0) return firstSteps(usage);
  const allWell = empty(
    "Nothing needs attention",
    "No subscription is failing or stopped, and no dead letter waits.",
  );
  return h(
    "div",
    { class: "stack overview" },
    figures(...all.map(figure)),
    notable.length > 0 ? notable.map(sectionCard) : card(null, allWell),
  );
}

function figure({ title, tone, address, error, count, capped }) {
  if (error) return [title, NONE];
  const value = link(address, atLeast(count, capped));
  value.ariaLabel = `${title}: ${value.textContent}`;
  return [title, value, count > 0 && tone];
}

function sectionCard({ title, address, columns, error, items, capped }) {
  if (error) return card(title, failure(error, refresh));
  const all = link(address, "See all");
  all.ariaLabel = `See all: ${title}`;
  const more = items.length > LISTED && muted(`${LISTED} of ${atLeast(items.length, capped)}`);
  return card(title, table(title, columns, items.slice(0, LISTED)), [more, all]);
}

function firstSteps({ topics }) {
  const step = (title, ...advice) => h("li", {}, h("strong", {}, title), " ", advice);
  const steps = [
    topics > 0
      ? step("Open a topic.", "Yours are under ", link("/topics", "Topics"), ".")
      : step(
          "Create a topic.",
          "Press New topic. A topic keeps a log of the messages that you publish to it.",
        ),
    step(
      "Subscribe to it.",
      "On its page, press New subscription, for a webhook, a queue or a pull consumer.",
    ),
    step("Publish a message.", "Press Publish, then open the message to see who got it."),
  ];
  const later = [
    "This page will then show what is failing, stopped or dead-lettered. To track a carrier's delivery receipts, ",
    link("/routes", "create a route"),
    ".",
  ];
  return card("Get started", padded(h("ol", { class: "steps" }, steps), h("p", { class: "muted" }, later)));
}
