// One route: its quality, its quarantine and its settings.

import { get, post } from "../api/client.js";
import { badge } from "../ui/badges.js";
import { button } from "../ui/buttons.js";
import { openDetails } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import {
  code,
  counted,
  duration,
  excerpt,
  NONE,
  number,
  percent,
  time,
  verbatim,
  words,
} from "../ui/format.js";
import { followJob } from "../ui/job.js";
import { live } from "../ui/live.js";
import { card, copyable, facts, link, padded, pageHeader, refreshButton } from "../ui/page.js";
import { empty } from "../ui/states.js";
import { pagedTable, pagesOf, table } from "../ui/table.js";
import { writeButton } from "./write-button.js";

export async function routeView({ routeId }) {
  const path = `/v1/routes/${routeId}`;
  const route = await get(path);
  const summarise = (job) =>
    `Released ${counted(job.processed, "receipt")}; ${number(job.skipped)} still held.`;
  const retry = async () => followJob(await post(`${path}/quarantine/retry`), "The retry", summarise);
  return [
    pageHeader(route.name, {
      trail: [link("/routes", "Routes")],
      status: badge(route.provider),
      actions: refreshButton(),
    }),
    card(
      "Quality",
      live(() => get(`${path}/quality`), quality),
    ),
    card("Quarantine", quarantine(path), writeButton("Retry all", retry, { class: "small" })),
    card("Settings", padded(settings(route))),
  ];
}

function quality({ windows }) {
  const within = (quantile) => (each) => {
    const seconds = each.timeToDeliverySeconds[quantile];
    return seconds === null ? NONE : `≤ ${duration(seconds)}`;
  };
  const headings = [
    ["Last", (each) => duration(each.seconds)],
    ["Delivery rate", (each) => meter(each.deliveryRate), "wide"],
    ["Delivered", (each) => number(each.delivered), "end"],
    ["Failed", (each) => number(each.failed), "end"],
    ["Refused", (each) => number(each.refused), "end"],
    ["Unknown", (each) => percent(each.unknownRate), "end"],
    ["Quarantined", (each) => percent(each.quarantineRate), "end"],
    ["Time, p50", within("p50"), "end"],
    ["Time, p95", within("p95"), "end"],
  ];
  return table("Quality", headings, windows);
}

function meter(rate) {
  if (rate === null) return NONE;
  return h("div", { class: "row" }, h("progress", { value: rate, "aria-hidden": "true" }), percent(rate));
}

function quarantine(path) {
  const view = (each) =>
    button("View", () => showReceipt(each), { class: "small", "aria-label": `View ${each.receiptId}` });
  return pagedTable({
    label: "Quarantine",
    loadPage: pagesOf(`${path}/quarantine`, "receipts"),
    columns: [
      ["Received", (each) => time(each.receivedAt)],
      ["Reason", (each) => badge(words(each.reason), "warn")],
      ["Provider reference", (each) => (each.providerRef ? excerpt(each.providerRef) : NONE)],
      ["Raw", (each) => excerpt(each.raw), "wide"],
      ["Actions", view, "end"],
    ],
    whenEmpty: empty(
      "Nothing in quarantine",
      "A receipt waits here if it cannot be read or matched to an outbound.",
    ),
  });
}

function showReceipt(receipt) {
  openDetails("Quarantined receipt", [
    facts({
      Received: time(receipt.receivedAt),
      Reason: words(receipt.reason),
      "Provider reference": receipt.providerRef,
      Status: receipt.status,
      Piece: receipt.pieces > 1 && `${receipt.piece} of ${receipt.pieces}`,
    }),
    h("h3", {}, receipt.rawEncoding ? "Raw (base64)" : "Raw"),
    verbatim(receipt.raw),
  ]);
}

function settings({ routeId, receiptUrl, signed, urlToken, allowlist, statusTopicId, send, ...route }) {
  const checks = [signed && "Signature", urlToken && "URL token", ...allowlist].filter(Boolean);
  return facts({
    Id: copyable(routeId, "route id"),
    "Receipt URL": receiptUrl
      ? copyable(receiptUrl, "receipt URL")
      : "Hidden, because it holds the URL token",
    "Verified by": checks.join(", ") || "Nothing yet, so no receipt is admitted",
    "Receipt deadline": duration(route.receiptDeadlineSeconds),
    "Status topic": statusTopicId && link(`/topics/${statusTopicId}`, code(statusTopicId)),
    "Sends from": send?.from ?? false,
    Created: time(route.createdAt),
  });
}
