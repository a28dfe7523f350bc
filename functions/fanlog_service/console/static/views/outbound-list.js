// Lists of outbounds.

import { get } from "../api/client.js";
import { fill, h } from "../ui/dom.js";
import { filteredList, periodFilters } from "../ui/filters.js";
import { code, NONE, time } from "../ui/format.js";
import { card, link } from "../ui/page.js";
import { empty, notice } from "../ui/states.js";
import { PAGE_SIZE, pagedTable, twoLines } from "../ui/table.js";
import { reasonText } from "./outbound-notices.js";
import { outboundBadges } from "./outbound.js";

// A route's page has more below the list.
const RECENT_PAGE_SIZE = 10;
const INCOMPLETE = "Outbounds from before the last upgrade are still being indexed, so some may be missing.";

/** `query` is the API's. Without `routeLink`, the list has no column of routes. */
export function outboundList(query, { whenEmpty, routeLink, size = PAGE_SIZE }) {
  const caveat = h("div");

  async function loadPage(pageToken, found) {
    const page = await get("/v1/outbound", { ...query, pageSize: size - found, pageToken });
    fill(caveat, !page.complete && notice("warn inset", INCOMPLETE));
    return { items: page.outbound, next: page.nextPageToken, size };
  }

  const outboundLink = ({ outboundId }) => link(`/outbound/${outboundId}`, code(outboundId));
  const columns = [
    ["Outbound", (each) => twoLines(outboundLink(each), each.clientRef), "wide ids"],
    ["Recipient", (each) => h("span", { class: "clip" }, each.recipient ?? NONE)],
    routeLink && ["Route", (each) => h("span", { class: "clip" }, routeLink(each.routeId)), "narrow"],
    ["State", (each) => twoLines(outboundBadges(each), reasonText(each.reason)), "narrow"],
    ["Created", (each) => time(each.createdAt)],
  ].filter(Boolean);
  return [caveat, pagedTable({ label: "Outbound", poll: true, loadPage, columns, whenEmpty })];
}

export function recentOutboundCard(routeId) {
  function listOf({ from, until }) {
    const whenEmpty =
      from || until
        ? empty("Nothing in this period", "The route has no outbound that was created then.")
        : empty("No outbounds yet", "What is sent or registered on this route is listed here, newest first.");
    return outboundList({ routeId, from, until }, { whenEmpty, size: RECENT_PAGE_SIZE });
  }

  const { bar, list } = filteredList(periodFilters(), listOf);
  return card("Recent outbounds", [bar, list]);
}
