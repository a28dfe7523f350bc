// Finding outbounds.

import { get, nullIfAbsent } from "../api/client.js";
import { idIn } from "../api/ids.js";
import { filteredList, periodFilters, textFilter } from "../ui/filters.js";
import { live } from "../ui/live.js";
import { card, pageHeader, refreshButton } from "../ui/page.js";
import { empty, loading } from "../ui/states.js";
import { outboundList } from "./outbound-list.js";
import { routeFilter, routeLinkAmong, routesIfReadable } from "./route-names.js";
import { sendButton } from "./send-text.js";

const PROMPT =
  "Give an id, a client reference, a recipient or a route. For an SMS subscription, the client reference is the message's id.";
const ADVICE = "A client reference must match exactly, and a phone number needs its country code.";

export async function outboundSearchView() {
  const routes = await routesIfReadable();

  function listOf(query) {
    if (!(query.clientRef || query.recipient || query.routeId)) return empty("Look up an outbound", PROMPT);
    const options = { whenEmpty: empty("Nothing found", ADVICE), routeLink: routeLinkAmong(routes) };
    const results = () => outboundList(query, options);
    const id = idIn(query.clientRef, "out");
    return id ? openedOr(id, results) : results();
  }

  const filters = {
    clientRef: textFilter("Outbound id or client reference"),
    recipient: textFilter("Recipient", "+15555550100"),
    routeId: routeFilter(routes),
    ...periodFilters(),
  };
  const { bar, list } = filteredList(filters, listOf, { submitLabel: "Find" });
  return [
    pageHeader("Outbound", {
      about: "One message to one recipient, and all that its carrier said about it.",
      actions: [refreshButton(), sendButton()],
    }),
    card(null, [bar, list]),
  ];
}

/** Opens the outbound with this id. If there is none, the text may still be a client reference. */
function openedOr(id, results) {
  async function load() {
    const found = await get(`/v1/outbound/${id}`).catch(nullIfAbsent);
    // Replaced, so that Back does not come here and go forward again.
    if (found && region.isConnected) location.replace(`#/outbound/${id}`);
    return found !== null;
  }

  const region = live(load, (found) => (found ? loading() : results()));
  return region;
}
