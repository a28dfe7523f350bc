// The texts that people have sent to the account's routes.

import { remove } from "../api/client.js";
import { addressOf } from "../ui/address.js";
import { badge } from "../ui/badges.js";
import { button } from "../ui/buttons.js";
import { openDetails, openForm } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { filteredList } from "../ui/filters.js";
import { code, excerpt, NONE, time, verbatim } from "../ui/format.js";
import { refresh, SLOW_POLL_SECONDS } from "../ui/live.js";
import { card, facts, link, pageHeader, refreshButton } from "../ui/page.js";
import { empty } from "../ui/states.js";
import { pagedTable, pagesOf, twoLines } from "../ui/table.js";
import { toast } from "../ui/toast.js";
import { routeFilter, routeLinkAmong, routesIfReadable } from "./route-names.js";
import { writeButton } from "./write-button.js";

const keywordBadge = ({ keyword }) =>
  keyword ? badge(keyword.toUpperCase(), keyword === "stop" ? "bad" : "good") : NONE;
const senderLink = ({ from }) => link(addressOf("/outbound", { recipient: from }), from);
const partOf = ({ part, parts }) => parts !== undefined && `${part} of ${parts}`;

export async function inboundView() {
  const routes = await routesIfReadable();
  const routeLink = routeLinkAmong(routes);
  const columns = [
    ["From", (each) => h("span", { class: "clip" }, each.from ? senderLink(each) : NONE)],
    ["Text", (each) => twoLines(excerpt(each.body), partOf(each) && `Part ${partOf(each)}`), "wide"],
    ["Keyword", keywordBadge],
    ["Route", (each) => h("span", { class: "clip" }, routeLink(each.routeId)), "narrow"],
    ["Received", (each) => time(each.receivedAt)],
    ["Actions", (each) => actions(each, routeLink), "end"],
  ];
  const listOf = ({ routeId }) =>
    pagedTable({
      label: "Inbound",
      columns,
      poll: true,
      pollSeconds: routeId ? SLOW_POLL_SECONDS : undefined,
      loadPage: pagesOf("/v1/inbound", "inbound", { query: { routeId } }),
      whenEmpty: empty("No inbound texts", "Have your carrier send replies to the route's receipt URL."),
    });
  const { bar, list } = filteredList({ routeId: routeFilter(routes) }, listOf);
  const about = "What people texted back, newest first. STOP and START change the suppression list.";
  return [pageHeader("Inbound", { about, actions: refreshButton() }), card(null, [bar, list])];
}

function actions(text, routeLink) {
  const named = (verb) => ({
    class: "small",
    "aria-label": `${verb} the text from ${text.from}`,
    "data-focus": `${verb} ${text.inboundId}`,
  });
  return h(
    "div",
    { class: "row" },
    button("View", () => showText(text, routeLink), named("View")),
    writeButton("Erase", () => confirmErase(text), named("Erase")),
  );
}

function showText(text, routeLink) {
  openDetails("Inbound text", [
    facts({
      From: text.from,
      To: text.to,
      Route: routeLink(text.routeId),
      Received: time(text.receivedAt),
      Keyword: keywordBadge(text),
      Part: partOf(text),
      "Provider reference": code(text.providerRef),
    }),
    verbatim(text.body),
  ]);
}

function confirmErase({ inboundId, from, keyword }) {
  openForm("Erase this text?", {
    fields: h(
      "p",
      {},
      ["This erases the text from ", code(from), ", and cannot be undone. "],
      "A copy that was published to an inbound topic stays.",
      keyword && " So does what its keyword did to the suppression list.",
    ),
    submitLabel: "Erase",
    tone: "danger",
    submit: () => remove(`/v1/inbound/${inboundId}`),
    done() {
      toast("Erased the text.");
      refresh();
    },
  });
}
