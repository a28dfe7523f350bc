// The dead letters of one queue, with a tab for each of the others.

import { getAll } from "../api/client.js";
import { idIn } from "../api/ids.js";
import { currentAddress, keepInAddress } from "../ui/address.js";
import { badge } from "../ui/badges.js";
import { fill, h } from "../ui/dom.js";
import { filteredList, textFilter } from "../ui/filters.js";
import { atLeast } from "../ui/format.js";
import { live, reload, SLOW_POLL_SECONDS } from "../ui/live.js";
import { card, link, pageHeader, refreshButton } from "../ui/page.js";
import { empty } from "../ui/states.js";
import { pagedTable } from "../ui/table.js";
import { letterColumns } from "./letter.js";
import { letterPages, lettersAddress, soleSubscription, whoseLetters } from "./letter-search.js";
import { redriveAllButton } from "./redrive.js";

export const deadLettersAddress = ({ redrivePolicy, subscriptionId }) =>
  lettersAddress(redrivePolicy.dlq, subscriptionId);

export const listQueues = () => getAll("/v1/dlqs", "dlqs");

/** Those that hold letters, the fullest first. */
export const queuesByNeed = (queues) =>
  queues.filter((queue) => !queue.empty).sort((a, b) => b.waiting - a.waiting);

export async function deadLettersView({ dlq, search, subscriptionId }) {
  const opened = location.hash;
  // Without the list of queues, the letters can still be shown. The tabs ask again, and show the failure.
  const queues = await listQueues().catch(() => undefined);
  const name = dlq || (queuesByNeed(queues ?? [])[0]?.name ?? "default");
  if (!/^[\w.-]+$/.test(name) || queues?.every((queue) => queue.name !== name && name !== "default")) {
    throw Object.assign(new Error(`There is no dead-letter queue named ${name}.`), { status: 404 });
  }
  // The fullest queue may be another after a reload. Older links name a subscription in place of a search.
  if (location.hash === opened) {
    keepInAddress({ dlq: name, search: search ?? subscriptionId, subscriptionId: null }, { replace: true });
  }

  const tabs = queueTabs(name, queues);
  const redriveAll = redriveAllButton(name);
  const filters = {
    search: textFilter(
      "Message id, client reference or subscription",
      "An id, a topic, or the start of a reference, name or host",
    ),
  };
  const { bar, list } = filteredList(filters, ({ search }) => {
    tabs.keepSearch();
    return lettersTable(name, search, { tabs, redriveAll });
  });
  return [
    pageHeader("Dead letters", {
      about:
        "Messages that could not be delivered wait here until you redrive or delete them. The latest " +
        "published come first, and those of FIFO topics follow all the others.",
      actions: [refreshButton(), redriveAll.element],
    }),
    tabs.element,
    card(null, [bar, list]),
  ];
}

function queueTabs(current, initial) {
  const nav = h("nav", { class: "tabs", "aria-label": "Dead-letter queues" });
  let shown = [];

  function tab({ name, empty, waiting, waitingCapped }) {
    const count = badge(atLeast(waiting, waitingCapped), empty ? "plain" : "bad");
    const element = link(lettersAddress(name, currentAddress().parameters.search), name, " ", count);
    element.ariaCurrent = name === current ? "page" : null;
    return element;
  }

  const draw = (queues) => fill(nav, (shown = queues).map(tab));
  const polling = { poll: true, pollSeconds: SLOW_POLL_SECONDS };
  const element = live(listQueues, draw, { initial, placeholder: null, ...polling });
  return {
    element,
    keepSearch: () => draw(shown),
    /** The counts are polled more slowly than the list, and must not contradict one that is all in view. */
    expect(count) {
      if (shown.some(({ name, waiting }) => name === current && waiting !== count)) reload(element);
    },
  };
}

function lettersTable(dlq, text, { tabs, redriveAll }) {
  const note = h("div");
  const offer = redriveAll.reset();

  function onPage({ items, next, number }) {
    const whole = number === 1 && next === null;
    if (whole && !text) tabs.expect(items.length);
    fill(note, whoseLetters(dlq, text, items));
    offer({ empty: whole && items.length === 0, all: !text, subscription: soleSubscription(text, items) });
  }

  const list = pagedTable({
    label: "Dead letters",
    poll: true,
    pollSeconds: text && !idIn(text, "sub") ? SLOW_POLL_SECONDS : undefined,
    loadPage: letterPages(dlq, text),
    onPage,
    columns: letterColumns(dlq),
    whenEmpty: text
      ? empty(
          "No dead letters match in this queue",
          "Give an id, a topic's name, or the start of a client reference or of a subscription's name or host.",
        )
      : empty("No dead letters", "A message lands here when its retries run out."),
  });
  return [note, list];
}
