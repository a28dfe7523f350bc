// The receipts that a route could not apply: why not, and what can be done about it.

import { countAll, post } from "../api/client.js";
import { currentSession } from "../api/session.js";
import { badge } from "../ui/badges.js";
import { button } from "../ui/buttons.js";
import { openDetails } from "../ui/dialog.js";
import { fill, h } from "../ui/dom.js";
import { filteredList, textFilter } from "../ui/filters.js";
import { atLeast, counted, excerpt, muted, NONE, number, time, verbatim, words } from "../ui/format.js";
import { followJob } from "../ui/job.js";
import { live, reload, SLOW_POLL_SECONDS } from "../ui/live.js";
import { card, facts } from "../ui/page.js";
import { empty } from "../ui/states.js";
import { pagedTable, pagesOf } from "../ui/table.js";
import { writeButton } from "./write-button.js";

const REASONS = {
  unknownReference: {
    cause: "No outbound on this route had this reference when the receipt arrived.",
    wayOut:
      "Register the reference, which releases the receipt. If it is registered, check that it is on this route, correct the route's settings, and press Retry all.",
  },
  ambiguous: {
    cause: "The provider reused the reference while an earlier outbound still claimed it.",
    wayOut:
      "None, because it could be about either. To prevent more, make the route's receipt deadline and reference grace shorter.",
  },
  unparseable: {
    cause: "It has no reference or no status that this route's provider format can read.",
    wayOut: "None for this receipt. Compare its raw text with the format, and correct whatever sends it.",
  },
  ledgerFull: {
    cause: "Its outbound has 1,000 receipts already, and this one would not conclude it.",
    wayOut: "None is needed. A receipt that says delivered or failed is still applied.",
  },
};

const reasonBadge = (reason) => badge(words(reason), "warn");

export function quarantineCard(routeId) {
  const path = `/v1/routes/${routeId}/quarantine`;
  const legend = h("div");
  const held = heldCount(path, (count) => (retry.disabled = count === 0 || currentSession()?.readOnly));
  const retry = writeButton("Retry all", () => retryAll(path, held.total()), { class: "small" });

  function listOf({ search }) {
    fill(legend);
    return pagedTable({
      label: "Quarantine",
      poll: true,
      pollSeconds: search ? SLOW_POLL_SECONDS : undefined,
      loadPage: pagesOf(path, "receipts", { query: { order: "newest", search } }),
      onPage({ items, next, number }) {
        fill(legend, explanations(items));
        held.learn(!search && number === 1 && next === null ? items.length : null);
      },
      columns: [
        ["Received", (each) => time(each.receivedAt)],
        ["Reason", (each) => reasonBadge(each.reason)],
        ["Provider reference", (each) => (each.providerRef ? excerpt(each.providerRef) : NONE), "wide"],
        ["Raw", (each) => muted(excerpt(each.raw)), "wide"],
        ["Actions", viewButton, "end"],
      ],
      whenEmpty: search
        ? empty("No receipt matches", "The search looks for any part of a provider's reference.")
        : empty(
            "Nothing in quarantine",
            "A receipt waits here if it cannot be read or matched to an outbound.",
          ),
    });
  }

  const { bar, list } = filteredList({ search: textFilter("Reference", "Any part of it") }, listOf);
  return card("Quarantine", [bar, legend, list], [held.element, retry]);
}

/**
 * A count reads every shard of the quarantine, so it is asked for only if the list does not show it all.
 * `learn` takes the length of a list that does, or null.
 */
function heldCount(path, onCount) {
  let listed;
  let latest = null;

  function load() {
    if (listed === undefined) return null;
    return listed === null ? countAll(`${path}/count`) : { count: listed, capped: false };
  }

  function render(held) {
    latest = held;
    if (held) onCount(held.count);
    return held && muted(`${atLeast(held.count, held.capped)} held`);
  }

  const element = live(load, render, { initial: null, poll: true, pollSeconds: SLOW_POLL_SECONDS });

  function learn(length) {
    if (length === listed) return;
    listed = length;
    reload(element);
  }

  return { element, learn, total: () => (latest?.capped ? undefined : latest?.count) };
}

async function retryAll(path, total) {
  const summarise = (job) =>
    `Released ${counted(job.processed, "receipt")}; ${number(job.skipped)} still held.`;
  await followJob(await post(`${path}/retry`), "The retry", summarise, undefined, { total });
}

/** Each reason on the page is explained once, and not in every row. */
function explanations(receipts) {
  const entry = ([reason, { cause, wayOut }]) => [
    h("dt", {}, reasonBadge(reason)),
    h("dd", {}, cause, " ", h("strong", {}, "Way out: "), wayOut),
  ];
  const present = Object.entries(REASONS).filter(([reason]) =>
    receipts.some((each) => each.reason === reason),
  );
  return present.length > 0 && h("dl", { class: "reasons" }, present.map(entry));
}

const viewButton = (receipt) =>
  button("View", () => showReceipt(receipt), { class: "small", "aria-label": `View ${receipt.receiptId}` });

function showReceipt(receipt) {
  const { cause = false, wayOut = false } = REASONS[receipt.reason] ?? {};
  openDetails("Quarantined receipt", [
    facts({
      Received: time(receipt.receivedAt),
      Reason: words(receipt.reason),
      Cause: cause,
      "Way out": wayOut,
      "Provider reference": receipt.providerRef,
      Status: receipt.status,
      Piece: receipt.pieces > 1 && `${receipt.piece} of ${receipt.pieces}`,
    }),
    h("h3", {}, receipt.rawEncoding ? "Raw (base64)" : "Raw"),
    verbatim(receipt.raw),
  ]);
}
